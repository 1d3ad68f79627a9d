"""install: put a DAW's scripts where it looks for them."""

import argparse
import os
import sys
from importlib.resources import files
from pathlib import Path

from ..home import Home
from ..protocol import BridgeError
from .options import Commands, add_command
from .output import print_json

_ARDOUR_VERSIONS = (7, 8, 9)
_LEFT_TO_CLICK = """\
In Ardour, open Edit > Lua Scripts > Script Manager, and:
  1. under Action Scripts, pick a slot, press Add/Set and choose "Punchin: new take";
  2. under Action Hooks, press New Hook and choose "Punchin: place takes".
Keep `punchin serve` running while you work."""


def _ardour_folders() -> list[Path]:
    if sys.platform == "darwin":
        base, name = Path.home() / "Library/Preferences", "Ardour"
    elif sys.platform == "win32":
        base, name = Path(os.environ["LOCALAPPDATA"]), "Ardour"
    else:
        base, name = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"), "ardour"
    found = [folder for version in _ARDOUR_VERSIONS if (folder := base / f"{name}{version}").is_dir()]
    if not found:
        raise BridgeError(
            f"There are no settings of Ardour 7, 8 or 9 in {base}. Start Ardour once, then retry."
        )
    return found


def _lua_string(path: Path) -> str:
    plain = (
        chr(b) if (b < 128 and chr(b).isalnum()) or b in b"/._- " else f"\\{b:03}" for b in os.fsencode(path)
    )
    return f'"{"".join(plain)}"'


def _install(args: argparse.Namespace) -> None:
    home, folders, package = Home.find(), _ardour_folders(), files("punchin.daw_scripts")
    home.make_private()
    scripts = [*(package / "ardour").iterdir(), *(package / "lua").iterdir()]
    for folder in folders:
        for script in scripts:
            # Ardour offers all that is in scripts/, so only the two entry points go there.
            target = folder / ("scripts" if script.name.startswith("punchin_") else "punchin") / script.name
            target.parent.mkdir(exist_ok=True)
            target.write_bytes(script.read_bytes())
        (folder / "punchin/mailbox_path.lua").write_text(f"return {_lua_string(home.mailbox)}\n", "ascii")
    if args.json:
        print_json({"folders": [str(folder) for folder in folders]})
    else:
        print(f"Installed in {', '.join(map(str, folders))}.\n{_LEFT_TO_CLICK}")


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "install", _install, "install the scripts for a DAW")
    parser.add_argument("daw", choices=["ardour"])
