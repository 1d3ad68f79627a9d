"""Plain text, with or without section tags and bar positions."""

import re
from dataclasses import dataclass, field, replace
from itertools import pairwise

from ..request import MAX_LINES
from .sheet import Passage, Sheet, Words
from .tags import Section, is_comment, read_row, without_repeat

_INSTRUMENTAL_BARS = 4
_POSITION = re.compile(
    r"\[\s*bar\s*([1-9]\d{0,4})(?:[\s,]*beat\s*([1-9]\d?(?:[.,]\d{1,4})?))?\s*\]", re.IGNORECASE
)
_NEARLY_A_POSITION = re.compile(r"\[\s*bars?(?![a-z])", re.IGNORECASE)
_NEARLY_A_STAMP = re.compile(r"\s*(?:\[\s*-?\d+(?:[:.|]\w+)+|\(?\d+:\d\d(?:[.,:]\d|\))|0\d?:\d\d\b)")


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
        if times > 1 and not (words or section or positions):
            _repeat_above(sheet, last, number, times)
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


def _numbers(lines: list[Words]) -> str:
    first, last = lines[0].number, lines[-1].number
    return f"line {first}" if first == last else f"lines {first}-{last}"


def _repeat_above(sheet: Sheet, block: _Block, number: int, times: int) -> None:
    """For (x2) on a row of its own: the stanza above it, or the tag."""
    if block.lines:
        steps = [after.number - before.number for before, after in pairwise(block.lines)]
        usual = min(filter(None, steps), default=1)
        stanza = block.lines[max((i + 1 for i, step in enumerate(steps) if step > usual), default=0) :]
        if len(block.lines) + len(stanza) * (times - 1) > MAX_LINES:
            raise sheet.error(number, f"the limit is {MAX_LINES} sung lines. Split the song.")
        block.lines += stanza * (times - 1)
        sheet.note(number, f"this repeats {_numbers(stanza)}.")
    elif block.section:
        block.section = replace(block.section, times=times)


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


def _sung_under(sheet: Sheet, block: _Block, sung: dict[str, list[Words]]) -> list[Words]:
    """Its own lines, after any that it repeats. `sung` keeps each section's last lines."""
    section, lines = block.section, block.lines
    if not section or (section.may_be_wordless and not lines):
        return lines
    name, earlier = section.name, sung.get(section.name)
    is_new = bool(earlier and lines and lines[0].text.casefold() != earlier[0].text.casefold())
    if earlier and (not lines or (section.is_repeat and is_new)):
        sheet.note(block.number, f"this {name} has no words, so it repeats {_numbers(earlier)}.")
        return earlier + lines
    if is_new and name in ("chorus", "refrain", "hook") and lines[0].number > block.number + 1:
        remedy = f"To repeat the last one, put [Verse] above line {lines[0].number}."
        sheet.note(block.number, f"this {name} has new words. {remedy}")
    if lines:
        sung[name] = sung[name.split()[0]] = lines
    elif not section.bars:
        sheet.note(block.number, f"this {name} has no words to sing or repeat, so it is left out.")
    return lines


def read_plain(sheet: Sheet, rows: list[str], may_have_title: bool) -> None:
    blocks = _blocks(sheet, rows)
    for _ in range(_heading_count(blocks) if may_have_title else 0):
        title = blocks[0].lines.pop(0)
        sheet.note(
            title.number, f'"{title.text[:40]}" is taken as a heading. To sing it, put [Verse] above it.'
        )
    sung: dict[str, list[Words]] = {}
    for block in blocks:
        section, lines = block.section, _sung_under(sheet, block, sung)
        bars = section.bars if section else None
        if section and not lines and bars is None and section.may_be_wordless:
            bars = _INSTRUMENTAL_BARS
        if not lines and not bars:
            continue
        for position in block.positions or [None]:
            for repeat in range(section.times if section else 1):
                sheet.add(Passage(block.number, bar_and_beat=None if repeat else position, bars=bars))
                for words in lines:
                    sheet.add_words(words)
