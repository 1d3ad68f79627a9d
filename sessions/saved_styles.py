"""Styles kept under a name: one small JSON file each."""

import hashlib
import unicodedata
from pathlib import Path
from typing import Annotated

import msgspec

from .errors import SessionError
from .files import flush_to_disk, replacing

FORMAT_VERSION = 1
_MAX_NAME_CHARACTERS = 200


class _Versioned(msgspec.Struct):
    version: int


class StoredStyle(msgspec.Struct, frozen=True):
    name: str
    model: str  # as the user named it
    codec_id: str  # the vector means the same to models that share it
    made_from: dict[str, float]  # each source's gate
    vector: list[Annotated[float, msgspec.Meta(ge=-1e3, le=1e3)]]
    version: int = FORMAT_VERSION


def _read(path: Path) -> StoredStyle:
    content = path.read_bytes()
    try:
        if msgspec.json.decode(content, type=_Versioned).version > FORMAT_VERSION:
            raise SessionError(f"The saved style {path} was written by a newer Punchin. Upgrade this one.")
        return msgspec.json.decode(content, type=StoredStyle)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise SessionError(
            f"The saved style {path} is damaged ({error}). Delete it, or restore it."
        ) from error


class SavedStyles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _path(self, name: str) -> Path:
        """A name is any text, so it never becomes part of a path. Case and spacing do not count."""
        plain = unicodedata.normalize("NFKC", " ".join(name.split())).casefold()
        return self._folder / f"{hashlib.sha256(plain.encode(errors='replace')).hexdigest()[:24]}.json"

    def _existing(self, name: str) -> Path:
        if not (path := self._path(name)).is_file():
            raise SessionError(f'There is no saved style called "{name}". `punchin styles` lists them.')
        return path

    def check_name(self, name: str, overwrite: bool) -> None:
        if not (name.strip() and name.isprintable()) or "::" in name or len(name) > _MAX_NAME_CHARACTERS:
            raise SessionError(
                f"A style's name is one line of 1 to {_MAX_NAME_CHARACTERS} characters, "
                "without the :: that marks a strength."
            )
        if self._path(name).exists() and not overwrite:
            raise SessionError(f'A style called "{name}" exists. Choose another name, or pass --overwrite.')

    def save(self, style: StoredStyle, overwrite: bool = False) -> None:
        self.check_name(style.name, overwrite)
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._path(style.name)) as scratch:
            scratch.write_bytes(msgspec.json.encode(style) + b"\n")
            flush_to_disk(scratch)

    def get(self, name: str) -> StoredStyle:
        return _read(self._existing(name))

    def remove(self, name: str) -> None:
        self._existing(name).unlink()

    def all(self) -> tuple[list[StoredStyle], list[str]]:
        """In order of name, and what is wrong with each file that cannot be read."""
        styles, problems = [], []
        for path in self._folder.glob("*.json"):
            try:
                styles.append(_read(path))
            except SessionError as error:
                problems.append(str(error))
        return sorted(styles, key=lambda style: style.name.casefold()), problems
