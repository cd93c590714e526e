"""A working folder to import into, without the command line."""

import pandas as pd

from ingest.importing import Choices, import_sales
from ingest.spec_file import read_spec
from store.database import open_database
from store.sales import stored_rows


class Shop:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.folder, self.spec_path = folder, folder / "goingrate.toml"

    def database(self):
        return open_database(f"sqlite:///{self.folder}/goingrate.db")

    def save(self, content, name="sales.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return self.folder / name

    def take(self, content, name="sales.csv", **options):
        return self.take_files(self.save(content, name), **options)

    def take_files(self, *paths, **options):
        with self.database() as database:
            return import_sales(database, self.spec_path, paths, Choices(**options))

    def edit_spec(self, old, new):
        text = self.spec_path.read_text()
        assert old in text
        self.spec_path.write_text(text.replace(old, new))

    @property
    def spec(self):
        return read_spec(self.spec_path)

    @property
    def sales(self):
        with self.database() as database:
            return list(stored_rows(database))

    @property
    def prices(self):
        return [sale.price for sale in self.sales]
