"""Where things are kept, and the user's configuration file."""

import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
import platformdirs

from ctxchat.app.llm.wire import Runtime
from ctxchat.memory.core.errors import SettingsError
from ctxchat.memory.core.settings import combine
from ctxchat.memory.strategies import strategy_named

MAX_PRICE = 100_000


def database_path() -> Path:
    return _home(platformdirs.user_data_path("ctxchat")) / "chats.db"


def config_path() -> Path:
    return _home(platformdirs.user_config_path("ctxchat")) / "config.toml"


def keys_path() -> Path:
    return config_path().with_name("keys.toml")


def themes_folder() -> Path:
    return config_path().with_name("themes")


def _home(default: Path) -> Path:
    return Path(os.environ.get("CTXCHAT_HOME") or default).expanduser()


@dataclass(frozen=True)
class Config:
    model: str | None = None
    theme: str = "dark"
    price: Annotated[float, msgspec.Meta(ge=0, le=MAX_PRICE)] | None = None
    """What a hosted API charges, in dollars for a million prompt tokens."""
    llama: Runtime = field(default_factory=Runtime)
    defaults: dict[str, Any] = field(default_factory=dict)
    """Every other key of the file: the settings of a chat that has not changed them."""


def load_config() -> Config:
    path = config_path()
    try:
        values = tomllib.loads(_read(path))
        app_values: dict[str, Any] = {
            key: values.pop(key) for key in ("model", "theme", "price", "llama") if key in values
        }
        strategy_named(combine(values).strategy)
        return msgspec.convert({**app_values, "defaults": values}, Config)
    except (ValueError, OSError, SettingsError) as error:
        raise SettingsError(f"fix {path}: {error}") from None


def save_choice(key: str, value: str) -> None:
    """Write one key, keeping the user's comments and layout."""
    import tomlkit  # It is slow to import, and seldom needed.

    path = config_path().resolve()
    try:
        document = tomlkit.parse(_read(path))
        document[key] = value
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        temporary = path.with_suffix(f".{os.getpid()}.new")
        temporary.touch(mode=0o600)
        temporary.write_text(tomlkit.dumps(document), encoding="utf-8")
        temporary.replace(path)
    except (ValueError, OSError) as error:
        raise SettingsError(f"cannot save the {key}; fix {path}: {error}") from None


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else ""
