"""config.toml: the user's defaults."""

import tomllib
from typing import Annotated

import msgspec
from msgspec import Meta

from ..model.catalog import DEFAULT_MODEL
from ..model.switches import FastPath
from ..sessions.request import Device, Message, Precision
from .home import Home
from .protocol import BridgeError


class Config(Message, frozen=True):
    model: Annotated[str, Meta(min_length=1)] = DEFAULT_MODEL
    device: Device | None = None
    precision: Precision | None = None
    idle_minutes: Annotated[float, Meta(gt=0)] = 15  # until the model is unloaded
    osc_port: Annotated[int, Meta(ge=0, le=65535)] = 9330
    cache_mb: Annotated[int, Meta(ge=0)] = 500
    off: tuple[FastPath, ...] = ()
    models: dict[str, str] = msgspec.field(default_factory=dict)  # names for folders


def read_config(home: Home) -> Config:
    if not home.config_file.exists():
        return Config()
    try:
        return msgspec.convert(tomllib.loads(home.config_file.read_text(encoding="utf-8-sig")), Config)
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise BridgeError(
            f"Cannot read {home.config_file}: {error}. It must be UTF-8 TOML with straight quotes, "
            f"and may set {', '.join(Config.__struct_fields__)}."
        ) from error
