"""Lyric files: LRC, with a time stamp before each line."""

import logging
import re
from pathlib import Path

from .errors import SessionError
from .request import MAX_LINE_CHARACTERS, MAX_LINES, MAX_TIMELINE_S, Line

log = logging.getLogger(__name__)

_MAX_FILE_BYTES = 1_000_000
_STAMP = re.compile(r"\s*[\[［]\s*(\d{1,4})[:：](\d{1,2})(?:[.,:](\d{1,6}))?\s*[\]］]")
_WORD_STAMP = re.compile(r"<\d+:\d+(?:[.,:]\d+)?>")
_OFFSET = re.compile(r"\[offset:\s*([+-]?\d{1,8})\s*\]", re.IGNORECASE)
_BRACKETED = re.compile(r"\[[^\]]*\]")
_SECTION = re.compile(
    r"\(?(intro|verse|pre[- ]?chorus|chorus|refrain|hook|bridge|solo|break|instrumental|outro) ?\d*\)?:?",
    re.IGNORECASE,
)


def sung_text(text: str) -> str:
    """Without what is written for the reader: [tags], word stamps, or a bare section name."""
    words = " ".join(_BRACKETED.sub(" ", _WORD_STAMP.sub("", text)).split())
    return "" if _SECTION.fullmatch(words) else words


def _split_stamps(row: str) -> tuple[list[float], str]:
    times_s, position = [], 0
    while stamp := _STAMP.match(row, position):
        minutes, seconds, fraction = stamp.groups("0")
        times_s.append(int(minutes) * 60 + float(f"{seconds}.{fraction}"))
        position = stamp.end()
    return times_s, row[position:]


def parse_lrc(text: str, name: str) -> list[Line]:
    offset = _OFFSET.search(text)
    earlier_s = int(offset[1]) / 1000 if offset else 0
    lines: list[Line] = []
    heading_rows, notes = 0, []
    for number, row in enumerate(text.splitlines(), start=1):
        times_s, rest = _split_stamps(row)
        where = f"{name}, line {number}"
        if len(rest) > 10 * MAX_LINE_CHARACTERS or len(words := sung_text(rest)) > MAX_LINE_CHARACTERS:
            raise SessionError(f"{where}: over {MAX_LINE_CHARACTERS} characters. Split it.")
        if times_s and _SECTION.fullmatch(rest.strip()):
            notes.append(
                f'{where}: "{rest.strip()}" is taken as a section name. To sing it, add a full stop.'
            )
        if not words or row.lstrip().startswith("#"):
            continue
        if _STAMP.search(rest):
            raise SessionError(f"{where}: a time stamp follows words. Start a new line at each stamp.")
        if not times_s:
            # A title and a byline may stand on top. Any other words without a time would go unsung.
            heading_rows += 1
            if lines or heading_rows > 2 or re.match(r"\W*\d+[:.]\d", row):
                raise SessionError(
                    f'{where}: "{words[:40]}" needs a time stamp before it, such as [00:12.50].'
                )
            notes.append(f'{where}: "{words[:40]}" has no time stamp, so it is taken as a heading.')
        if max(times_s, default=0) - earlier_s > MAX_TIMELINE_S:
            raise SessionError(f"{where}: the time stamp lies past {MAX_TIMELINE_S // 3600} hours.")
        lines += [Line(max(0, time_s - earlier_s), words) for time_s in times_s]
    if heading_rows and not lines:
        raise SessionError(f"{name} has no timed lines. Start each with a time stamp, such as [00:12.50].")
    if len(lines) > MAX_LINES:
        raise SessionError(f"{name} has {len(lines)} lines, and the limit is {MAX_LINES}.")
    for note in notes:
        log.warning("Note: %s", note)
    return sorted(lines, key=lambda line: line.start_s)


def read_lyrics(path: Path) -> list[Line]:
    if not path.exists() or path.is_dir():
        raise SessionError(f"There is no lyric file at {path}.")
    with path.open("rb") as file:
        data = file.read(_MAX_FILE_BYTES + 1)
    if len(data) > _MAX_FILE_BYTES:
        raise SessionError(f"{path} is over {_MAX_FILE_BYTES // 1_000_000} MB, too large for a lyric file.")
    try:
        return parse_lrc(data.decode("utf-8-sig"), str(path))
    except UnicodeDecodeError as error:
        raise SessionError(f"{path} is not UTF-8 text. Save it with the UTF-8 encoding.") from error
