"""The take store: an SQLite index, and a folder of audio and latents for each take."""

import hashlib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import msgspec
import numpy as np

from .errors import SessionError
from .request import Piece, Request

FORMAT_VERSION = 1
_ARRAYS_FILE = "latents.npz"
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS takes (id TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE IF NOT EXISTS files (bytes INTEGER, sha256 TEXT, take_id TEXT, position INTEGER);
    CREATE INDEX IF NOT EXISTS files_by_size ON files (bytes);
    PRAGMA user_version = {FORMAT_VERSION};
"""


class Take(msgspec.Struct, frozen=True):
    id: str
    created: str
    request: Request  # with the model, seed, steps, lyrics and beats that were used
    pieces: list[Piece]
    parent_id: str | None
    codec_id: str


@dataclass(frozen=True)
class TakeArrays:
    """Frame `frames[i]` of the take's timeline sounds as `latents[i]` does, times `gains[i]`."""

    frames: np.ndarray
    latents: np.ndarray
    gains: np.ndarray
    style: np.ndarray


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class TakeStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    @contextmanager
    def _index(self) -> Iterator[sqlite3.Connection]:
        self.root.mkdir(parents=True, exist_ok=True)
        path = self.root / "takes.sqlite"
        try:
            with closing(sqlite3.connect(path, timeout=30)) as index, index:
                (version,) = index.execute("PRAGMA user_version").fetchone()
                if version > FORMAT_VERSION:
                    raise SessionError(f"{path} was written by a newer Punchin. Upgrade this one.")
                if version == 0:
                    index.executescript(_SCHEMA)
                yield index
        except sqlite3.Error as error:
            raise SessionError(f"Cannot use the take index {path}: {error}.") from error

    def new_folder(self, take_id: str) -> Path:
        (self.root / take_id).mkdir(parents=True)
        return self.root / take_id

    def add(self, take: Take, arrays: TakeArrays) -> None:
        """Call once the take's audio is written, so that it can be recognised when it comes back."""
        np.savez(self.root / take.id / _ARRAYS_FILE, **vars(arrays))
        with self._index() as index:
            index.execute("INSERT INTO takes VALUES (?, ?)", (take.id, msgspec.json.encode(take).decode()))
        for piece in take.pieces:
            self.add_file(take, Path(piece.path), piece.position)

    def add_file(self, take: Take, path: Path, position: int) -> None:
        row = (path.stat().st_size, _sha256(path), take.id, position)
        with self._index() as index:
            index.execute("INSERT INTO files VALUES (?, ?, ?, ?)", row)

    def recognise(self, path: Path) -> tuple[Take, int] | None:
        """The take that `path` is an unaltered file of, and where on that take's timeline it began."""
        if not path.is_file():
            return None
        size = path.stat().st_size
        with self._index() as index:
            # Most files are ruled out by their size, without being read.
            if not index.execute("SELECT 1 FROM files WHERE bytes = ?", (size,)).fetchone():
                return None
            row = index.execute(
                "SELECT record, position FROM files JOIN takes ON id = take_id "
                "WHERE bytes = ? AND sha256 = ? ORDER BY files.rowid DESC",
                (size, _sha256(path)),
            ).fetchone()
        return (msgspec.json.decode(row[0], type=Take), row[1]) if row else None

    def get(self, take_id: str) -> Take | None:
        with self._index() as index:
            row = index.execute("SELECT record FROM takes WHERE id = ?", (take_id,)).fetchone()
        return msgspec.json.decode(row[0], type=Take) if row else None

    def arrays(self, take: Take) -> TakeArrays | None:
        """None if they were deleted or damaged. The take's audio can be encoded in their place."""
        try:
            with (self.root / take.id / _ARRAYS_FILE).open("rb") as file, np.load(file) as stored:
                return TakeArrays(**stored)
        except (OSError, EOFError, ValueError, BadZipFile):
            return None
