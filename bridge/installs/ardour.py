"""Ardour offers what is in scripts/, and keeps what is bound in ui_scripts, as Lua within XML."""

import os
import re
import sys
from base64 import b64decode, b64encode
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from ..home import Home
from .daw import Daw, lua_files, packaged, write_file

# By the function in main.lua: the name that Ardour shows, and its description.
_ACTIONS = {
    "send": ("new take", "Render, continue or inpaint the punch range on the armed track."),
    "choose": ("choose", "Pick an action, the quality, the number of takes, a style and other options."),
    "another": ("another take", "Ask again for the take that is heard, with a new seed."),
    "next": ("next take", "Bring the next alternative to the top."),
    "keep": ("keep", "Keep the take that is heard, and mark its alternatives as passed over."),
    "cancel": ("cancel", "Stop this session's jobs."),
}
_HOOK = "Punchin: place takes"
_HOOK_ID = "7000000001"  # far past those that Ardour gives out
# LuaTimerDS is signal 47 up to Ardour 9.7, and 49 in 9.8. The hook ignores whichever is not the timer.
_TIMER_SIGNALS = {7: 1 << 47, 8: 1 << 47, 9: 1 << 47 | 1 << 49}
_FIRST_RELEASE = [
    "scripts/punchin_action.lua",
    "scripts/punchin_hook.lua",
    *(f"punchin/{n}.lua" for n in ("json", "mailbox", "mailbox_path", "main", "place_take", "read_session")),
]

# Ardour runs the saved state of its action slots as Lua, so a statement after it can fill or empty them.
_MARK = b"\n-- punchin install\n"
_FILL_SLOT = """do local new, is_bound = {script}, false
for _, old in pairs(scripts) do is_bound = is_bound or old.s:find('"' .. new.n .. '"', 1, true) end
for slot = 1, 32 do if not is_bound and not scripts[slot] then scripts[slot], is_bound = new, true end end end
"""
_EMPTY_SLOT = """for slot, old in pairs(scripts) do
if old.s:find('"Punchin: {name}"', 1, true) then scripts[slot] = nil end end
"""

_BOUND = """Restart Ardour if it is open, before you change anything in its Script Manager.
The actions are under Edit > Lua Scripts, and can be given keys in Window > Keyboard Shortcuts."""
_LEFT_TO_CLICK = f"""In Ardour, open Edit > Lua Scripts > Script Manager, and:
  1. under Action Scripts, give a slot to each "Punchin:" action that you want;
  2. under Action Hooks, press New Hook and choose "{_HOOK}"."""


def _action_sources() -> dict[str, str]:
    template = packaged("ardour", "action.lua")["action.lua"].decode()
    return {
        function: template.replace("FUNCTION", function).replace("NAME", name).replace("SUMMARY", summary)
        for function, (name, summary) in _ACTIONS.items()
    }


def _saved_script(name: str, source: str) -> str:
    factory = f"local function ardour() end local factory, signals\n{source}\nreturn factory()"
    return f'{{ n = "{name}", a = {{}}, s = [==[{source}]==], f = [==[{factory}]==] }}'


def _state(element: Element) -> bytes:
    return b64decode(element.text or "")


def _read_bindings(folder: Path) -> tuple[Element, Element, Element] | None:
    """The file, its actions and its hooks. None if Ardour has not written it, or not in a form known here."""
    try:
        root = ElementTree.parse(folder / "ui_scripts").getroot()
    except (FileNotFoundError, ElementTree.ParseError):
        return None
    actions, hooks = root.find("ActionScript"), root.find("ActionHooks")
    if actions is None or hooks is None or not _state(actions).startswith(b"scripts ="):
        return None
    actions.text = b64encode(_state(actions).partition(_MARK)[0]).decode()
    return root, actions, hooks


def _append(actions: Element, statements: str) -> None:
    actions.text = b64encode(_state(actions) + _MARK + statements.encode()).decode()


def _own(hooks: Element) -> list[Element]:
    return [hook for hook in hooks if _HOOK.encode() in _state(hook)]


def _write_bindings(folder: Path, root: Element) -> None:
    write_file(folder / "ui_scripts", ElementTree.tostring(root, "UTF-8", xml_declaration=True))


class Ardour(Daw):
    title = "Ardour 7, 8 or 9"
    own_folder = "punchin"
    where = "Ardour makes its settings folder, such as ardour8, when it first starts."

    def usual_folders(self) -> list[Path]:
        if sys.platform == "darwin":
            base, name = Path.home() / "Library/Preferences", "Ardour"
        elif sys.platform == "win32":
            base, name = Path(os.environ["LOCALAPPDATA"]), "Ardour"
        else:
            base, name = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"), "ardour"
        return [base / f"{name}{version}" for version in _TIMER_SIGNALS]

    def files(self, home: Home) -> dict[str, bytes]:
        modules = lua_files("ardour", home)
        del modules["action.lua"]
        entries = {"hook": modules.pop("hook.lua")}
        for function, source in _action_sources().items():
            entries["action" if function == "send" else function] = source.encode()
        return {f"punchin/{name}": data for name, data in modules.items()} | {
            f"scripts/punchin_{name}.lua": data for name, data in entries.items()
        }

    def unlisted_files(self, folder: Path) -> list[str]:
        return _FIRST_RELEASE if (folder / "punchin/mailbox_path.lua").exists() else []

    def bind(self, folder: Path) -> str:
        version, bindings = re.fullmatch(r"[Aa]rdour([789])", folder.name), _read_bindings(folder)
        if not version or not bindings:
            return _LEFT_TO_CLICK
        root, actions, hooks = bindings
        scripts = [_saved_script(f"Punchin: {_ACTIONS[f][0]}", text) for f, text in _action_sources().items()]
        _append(actions, "".join(_FILL_SLOT.format(script=script) for script in scripts))
        if not _own(hooks):
            signals = f"{_TIMER_SIGNALS[int(version[1])]:b}"
            hook = SubElement(hooks, "LuaCallback", lua="Lua 5.3", id=_HOOK_ID, name=_HOOK, signals=signals)
            source = packaged("ardour", "hook.lua")["hook.lua"].decode()
            hook.text = b64encode(f"s = {_saved_script(_HOOK, source)}".encode()).decode()
        _write_bindings(folder, root)
        return _BOUND

    def unbind(self, folder: Path) -> None:
        if bindings := _read_bindings(folder):
            root, actions, hooks = bindings
            if b"Punchin: " in _state(actions):  # Ardour has saved the slots since they were filled
                _append(actions, "".join(_EMPTY_SLOT.format(name=name) for name, _ in _ACTIONS.values()))
            for hook in _own(hooks):
                hooks.remove(hook)
            _write_bindings(folder, root)
