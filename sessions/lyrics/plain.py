"""Plain text, with or without section tags and bar positions."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from .sheet import Passage, Sheet, Words
from .tags import Section, is_comment, read_row, without_repeat

_INSTRUMENTAL_BARS = 4
_POSITION = re.compile(
    r"\[\s*bar\s*([1-9]\d{0,4})(?:[\s,]*beat\s*([1-9]\d?(?:[.,]\d{1,4})?))?\s*\]", re.IGNORECASE
)
_NEARLY_A_POSITION = re.compile(r"\[\s*bars?(?![a-z])", re.IGNORECASE)
_NEARLY_A_STAMP = re.compile(r"\s*(?:\[\s*-?\d+(?:[:.|]\w+)+|\(?\d+:\d\d[.,:)]|0\d?:\d\d\b)")


@dataclass
class _Block:
    """What stands under one tag or position."""

    number: int
    section: Section | None = None
    positions: list[tuple[int, float]] = field(default_factory=list)
    lines: list[Words] = field(default_factory=list)


def split_positions(sheet: Sheet, number: int, row: str) -> tuple[list[tuple[int, float]], str]:
    found = [(int(bar), float(beat.replace(",", ".") or 1)) for bar, beat in _POSITION.findall(row)]
    rest = _POSITION.sub("", row)
    if _NEARLY_A_POSITION.search(rest):
        raise sheet.error(number, "write a position as [bar 9] or [bar 9 beat 3], counting from 1.")
    return found, rest


def _blocks(sheet: Sheet, rows: list[str]) -> list[_Block]:
    blocks = [_Block(1)]
    for number, row in enumerate(rows, start=1):
        if is_comment(sheet, number, row):
            continue
        if _NEARLY_A_STAMP.match(row):
            raise sheet.error(number, "write a time as [00:12.50], or a position as [bar 9 beat 3].")
        positions, rest = split_positions(sheet, number, row)
        rest, times = without_repeat(rest.strip())
        words, section = read_row(sheet, number, rest, is_timed=False)
        words = words if any(map(str.isalnum, words)) else ""  # a rule such as ---
        if section and not words and times > 1:
            section = replace(section, times=times)
        last = blocks[-1]
        # A position and a tag on rows of their own belong together.
        if not last.lines and section and not positions and last.positions and not last.section:
            last.section = section
        elif not last.lines and positions and not section and not last.positions and _awaits_lines(last):
            last.positions = positions
        elif section or positions or (words and last.section and last.section.is_wordless):
            blocks.append(_Block(number, section, positions))
        if words and section and section.is_wordless:
            blocks[-1].section = None  # as in "[Solo] I walk alone": it says who sings
        if words:
            blocks[-1].lines += [Words(number, words)] * times
    return blocks


def _awaits_lines(block: _Block) -> bool:
    return block.section is not None and not block.section.may_be_wordless


def _heading_count(blocks: list[_Block]) -> int:
    """How many of the first lines are a title and a byline."""
    top = blocks[0].lines
    titles = 2 if len(top) > 1 and re.match(r"\W*(written |words )?by\b", top[1].text, re.IGNORECASE) else 1
    if len(top) <= 2 and any(block.lines for block in blocks[1:]):
        section = blocks[1].section
        opens_the_song = blocks[1].positions or (section and section.name in ("intro", "verse", "verse 1"))
        return len(top) if opens_the_song or (len(top) == titles and _awaits_lines(blocks[1])) else 0
    # With no tag under it, a title is known by standing apart from lines that stand together.
    steps = [after.number - before.number for before, after in pairwise(top[titles - 1 :])]
    return titles if steps and steps[0] > 1 and 1 in steps else 0


def read_plain(sheet: Sheet, rows: list[str]) -> None:
    blocks = _blocks(sheet, rows)
    for _ in range(_heading_count(blocks)):
        title = blocks[0].lines.pop(0)
        sheet.note(
            title.number, f'"{title.text[:40]}" is taken as a heading. To sing it, put [Verse] above it.'
        )
    sung: dict[str, list[Words]] = {}
    for block in blocks:
        section, lines = block.section, block.lines
        bars = section.bars if section else None
        if section and lines:
            sung[section.name] = sung[section.name.split()[0]] = lines
        elif section and section.may_be_wordless:
            bars = _INSTRUMENTAL_BARS if bars is None else bars
        elif section and section.name in sung:
            lines = sung[section.name]
            sheet.note(
                block.number, f"this {section.name} has no words, so it repeats line {lines[0].number} on."
            )
        if not lines and not bars:
            continue
        for position in block.positions or [None]:
            for repeat in range(section.times if section else 1):
                sheet.add(Passage(block.number, bar_and_beat=None if repeat else position, bars=bars))
                for words in lines:
                    sheet.add_words(words)
