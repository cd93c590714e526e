"""A virtual environment for each peer, made on first use and kept in the user's cache folder."""

import os
import subprocess
import venv
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "goingrate-benchmarks"
REQUIREMENTS = {
    "recipe": "lightgbm scikit-learn pandas pyarrow sqlalchemy psycopg[binary]",
    "mapie": "mapie==1.6.* lightgbm pandas",
    "catboost": "catboost==1.2.* pandas",
    "autogluon": "autogluon.tabular[lightgbm,catboost]==1.6.*",
    "mlserver": "mlserver==1.7.* mlserver-lightgbm==1.7.*",
    "evidently": "evidently==0.7.* pandas<3",  # it imports a name that later pandas has dropped
}


def program(peer: str, name: str = "python") -> Path:
    """A program in the peer's environment."""
    folder, wanted = CACHE / peer, REQUIREMENTS[peer]
    receipt = folder / "installed.txt"
    if not receipt.exists() or receipt.read_text() != wanted:
        venv.create(folder, clear=True, symlinks=True, with_pip=True)
        subprocess.run([folder / "bin/pip", "install", "--quiet", *wanted.split()], check=True)
        receipt.write_text(wanted)
    return folder / "bin" / name
