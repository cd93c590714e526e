"""How the peers read a market's files."""

import pandas as pd


def read(path: str) -> pd.DataFrame:
    """Dates become days, so that trees can order them."""
    frame = pd.read_csv(path)
    dates = [name for name in frame.columns if name.endswith("_at")]
    return frame.assign(**{name: (pd.to_datetime(frame[name]) - pd.Timestamp(0)).dt.days for name in dates})


def plain_inputs(frame: pd.DataFrame) -> pd.DataFrame:
    """For the peers that do not read text."""
    return frame.drop(columns=["price", "title"], errors="ignore")


def labels(frame: pd.DataFrame) -> list[str]:
    numbers = frame.select_dtypes("number")
    return [name for name in plain_inputs(frame).columns if name not in numbers or name.endswith("_id")]
