"""Settings as a user types them into a DAW: "takes=3, quality=draft, key=A minor"."""

import re

import msgspec

from .errors import SessionError
from .request import Settings

_NAMES = Settings.__struct_fields__
_NAME = re.compile(r"(?:^|[\s,;]+)(\w{2,})\s*[=:]\s*")
_TRUTHS = {"yes": "true", "on": "true", "no": "false", "off": "false"}
_CASED = ("model", "chain", "key", "adapter")  # the others are words of ours


def _value(name: str, typed: str) -> str:
    text = typed.strip(" \t\r\n,;\"'“”‘’")
    if name in _CASED:
        return text
    text = text.lower().replace("−", "-").replace(",", ".")
    return _TRUTHS.get(text, text)


def with_options(settings: Settings, text: str) -> Settings:
    before, *pairs = _NAME.split(" ".join(text.split()))
    if before.strip(",; "):
        raise SessionError(f'"{before[:40]}" is not an option. Write them as "takes=3, quality=draft".')
    chosen = {
        name.lower(): _value(name.lower(), value) for name, value in zip(pairs[::2], pairs[1::2], strict=True)
    }
    if unknown := [name for name in chosen if name not in _NAMES]:
        raise SessionError(f"There is no option {unknown[0][:40]}. The options are {', '.join(_NAMES)}.")
    if "quality" in chosen:  # a recalled take has the steps of its own quality
        settings = msgspec.structs.replace(settings, steps=None)
    for name, value in chosen.items():
        try:
            settings = msgspec.convert(
                msgspec.structs.asdict(settings) | {name: value}, Settings, strict=False
            )
        except msgspec.ValidationError as error:
            raise SessionError(f'The option {name} cannot be "{value[:40]}": {error}.') from error
    return settings
