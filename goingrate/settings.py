"""What the environment says about the working folder, the database and the keys."""

from pathlib import Path

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from store.database import Database, open_database


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="GOINGRATE_", env_ignore_empty=True, frozen=True)

    spec: Path = Path("goingrate.toml")
    database_url: str = Field(default="sqlite:///goingrate.db", repr=False)
    api_key: str | None = Field(default=None, repr=False)
    admin_key: str | None = Field(default=None, repr=False)

    def database(self) -> Database:
        return open_database(self.database_url)
