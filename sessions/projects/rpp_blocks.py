"""The nested blocks of a REAPER project's text.

The `rpp` package takes time in the square of a block's length, and changes names as it writes them.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_WORD = re.compile(r""""([^"]*)"|'([^']*)'|`([^`]*)`|(\S+)""")


def words(row: str) -> list[str]:
    return ["".join(groups) for groups in _WORD.findall(row)]


@dataclass
class Block:
    head: list[str]
    line: int = 0
    children: list["Block | str"] = field(default_factory=list)

    def blocks(self, tag: str) -> list["Block"]:
        return [child for child in self.children if isinstance(child, Block) and child.head[:1] == [tag]]

    def rows(self, key: str) -> list[list[str]]:
        return [words(row)[1:] for row in self.children if isinstance(row, str) and row.startswith(f"{key} ")]

    def row(self, key: str, *defaults: str) -> list[str]:
        """The first such row's fields, with the defaults for any that it lacks."""
        found = next(iter(self.rows(key)), [])
        return [*found, *defaults[len(found) :]]

    def text(self, tag: str) -> str:
        rows = [row for block in self.blocks(tag) for row in block.children if isinstance(row, str)]
        return "\n".join(row.removeprefix("|") for row in rows)


def parse(rows: Iterable[str]) -> Block:
    """The first outer block. Raises ValueError if it is never closed."""
    stack: list[Block] = []
    for line, row in enumerate(map(str.strip, rows), start=1):
        if row.startswith("<"):
            stack.append(Block(words(row[1:]), line))
        elif row == ">" and stack:
            closed = stack.pop()
            if not stack:
                return closed
            stack[-1].children.append(closed)
        elif row and stack:
            stack[-1].children.append(row)
    raise ValueError("it is cut off" if stack else "it holds no project")


def quoted(text: str) -> str:
    """There are no escapes. REAPER too gives up the backticks of a name that has all three quotes."""
    text = " ".join(text.splitlines())
    mark = next((mark for mark in "\"'" if mark not in text), "`")
    return mark + text.replace(mark, "'") + mark


def block(head: str, *rows: str) -> list[str]:
    return [f"<{head}", *(f"  {row}" for row in rows), ">"]
