"""A folder of files that users know by a name."""

import hashlib
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from .files import flush_to_disk, replacing

MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class NamedFiles:
    folder: Path
    suffix: str

    def path(self, name: str) -> Path:
        """A name is any text, so it never becomes part of a path. Case and spacing do not count."""
        plain = unicodedata.normalize("NFKC", " ".join(name.split())).casefold()
        return self.folder / (hashlib.sha256(plain.encode(errors="replace")).hexdigest()[:24] + self.suffix)

    def write(self, name: str, content: bytes) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.path(name)) as scratch:
            scratch.write_bytes(content)
            flush_to_disk(scratch)

    def paths(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{self.suffix}"))
