"""LRC, with a time stamp before each line."""

import re
from itertools import pairwise

from .plain import split_positions
from .sheet import Passage, Row, Sheet, Words
from .tags import is_comment, read_row, sung_text

_TIME = r"\s*(?:(\d{1,2}):(?=\d+:\d+[.,]))?(\d{1,4})[:：](\d{1,2})(?:[.,:](\d{1,6}))?\s*"
_STAMP = re.compile(rf"[\[［]{_TIME}[\]］]")
_LEADING_STAMP = re.compile(rf"\s*{_STAMP.pattern}")
_LEADING_WORD_STAMP = re.compile(rf"\s*<{_TIME}>")
_OFFSET = re.compile(r"\[\s*offset\s*:([^\[\]]*)\]", re.IGNORECASE)
_ONE_WORD = re.compile(r"[^\s\u3400-\u9fff]*|\S{1,2}")
_LONGEST_WORD_S = 5
_NEEDS_STAMP = "needs a time stamp before it, such as [00:12.50]."


def _seconds(stamp: re.Match[str]) -> float:
    hours, minutes, seconds, fraction = stamp.groups("0")
    return int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}")


def is_lrc(rows: list[str]) -> bool:
    return any(
        _STAMP.search(row) or _LEADING_WORD_STAMP.match(row) for row in rows if row.lstrip()[:1] != "#"
    )


def _split_stamps(sheet: Sheet, number: int, row: str) -> tuple[list[float], str]:
    times_s, position = [], 0
    while stamp := _LEADING_STAMP.match(row, position):
        times_s.append(_seconds(stamp))
        position = stamp.end()
    rest = row[position:]
    if not times_s and (stamp := _LEADING_WORD_STAMP.match(rest)):
        times_s = [_seconds(stamp)]
    # Some editors stamp each word in square brackets, or the line's end.
    pieces = [piece.strip() for piece in _STAMP.split(rest)[:: _STAMP.groups + 1]]
    if any(pieces[1:]):
        later_s = [*times_s[-1:], *map(_seconds, _STAMP.finditer(rest))]
        is_word_by_word = all(0 <= b - a <= _LONGEST_WORD_S for a, b in pairwise(later_s))
        if not (times_s and is_word_by_word and all(map(_ONE_WORD.fullmatch, pieces))):
            raise sheet.error(number, "a time stamp follows words. Start a new line at each stamp.")
    return times_s, _STAMP.sub("", rest)


def _offset_s(sheet: Sheet, rows: list[str]) -> float:
    for number, row in enumerate(rows, start=1):
        if (offset := _OFFSET.search(row)) and (value := offset[1].strip()):
            if re.fullmatch(r"[+-]?\d{1,8}", value):
                return int(value) / 1000
            sheet.note(number, "this offset is not used. Write it in whole milliseconds: [offset:+500].")
    return 0


def read_lrc(sheet: Sheet, rows: list[str]) -> None:
    earlier_s = _offset_s(sheet, rows)
    headings: list[Words] = []
    for number, row in enumerate(rows, start=1):
        if is_comment(sheet, number, row):
            continue
        times_s, rest = _split_stamps(sheet, number, row)
        needs_position = sung_text(rest) and not times_s
        positions, rest = split_positions(sheet, number, rest) if needs_position else ([], rest)
        words, section = read_row(sheet, number, rest, is_timed=bool(times_s))
        if words or (section and section.may_be_wordless):
            for time_s in times_s:
                sheet.add_timed(time_s - earlier_s, words, number)
        if not words or times_s:
            continue
        for position in positions:
            sheet.add(Passage(number, bar_and_beat=position))
            sheet.add_words(Words(number, words))
        if not positions:
            # A title and a byline may stand on top. Any other words without a time would go unsung.
            headings.append(Words(number, words))
            if sheet.line_count or re.match(r"\W*\d+[:.]\d", row):
                raise sheet.error(number, f'"{words[:40]}" {_NEEDS_STAMP}')
            sheet.note(number, f'"{words[:40]}" has no time stamp, so it is taken as a heading.')
    if len(headings) > 2 or (headings and not sheet.line_count):
        raise sheet.error(headings[0].number, f'"{headings[0].text[:40]}" {_NEEDS_STAMP}')


def format_lrc(rows: list[Row]) -> str:
    def stamp(start_s: float) -> str:
        minutes, ms = divmod(round(1000 * start_s), 60_000)
        return f"[{minutes:02}:{ms / 1000:06.3f}".removesuffix("0") + "]"

    return "".join(f"{stamp(row.start_s)}{row.text or '[Instrumental]'}\n" for row in rows)
