"""What the installer needs to know about a DAW."""

import json
import shlex
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from importlib.resources import files
from pathlib import Path

from ...sessions.files import replacing
from ..home import Home


class Daw(ABC):
    title: str
    own_folder: str  # within the DAW's folder
    where: str  # how a user finds the DAW's folder

    @abstractmethod
    def usual_folders(self) -> list[Path]: ...

    @abstractmethod
    def files(self, home: Home) -> dict[str, bytes]:
        """By their paths within the DAW's folder."""

    @abstractmethod
    def bind(self, folder: Path) -> str:
        """Makes the scripts known to the DAW as far as is safe, and says what is left to do."""

    def unbind(self, folder: Path) -> None:
        return

    def unlisted_files(self, folder: Path) -> list[str]:
        """Those of a release that kept no list of them."""
        return []


def write_file(path: Path, data: bytes) -> None:
    path = path.resolve()  # settings are often links into a folder of dotfiles
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(data)
        if path.exists():
            shutil.copymode(path, scratch)


def packaged(name: str, pattern: str) -> dict[str, bytes]:
    root = Path(str(files("punchin.daw_scripts"))) / name
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in sorted(root.rglob(pattern))}


def start_command(home: Home) -> list[str]:
    """Absolute, since a DAW's PATH is not the shell's. -P keeps the DAW's folder off the import path."""
    return [sys.executable, "-P", "-m", "punchin.bridge.cli", "start", "--home", str(home.root)]


def lua_files(name: str, home: Home) -> dict[str, bytes]:
    """The shared library, one DAW's modules, and their way to the daemon."""
    command = start_command(home)
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    way = {"mailbox": str(home.mailbox), "command": command, "command_line": join(command)}
    # Lua hands a path's bytes to the system as they are.
    data = json.dumps(way, ensure_ascii=False).encode(errors="surrogateescape")
    return packaged("lua", "*.lua") | packaged(name, "*.lua") | {"punchin.json": data}
