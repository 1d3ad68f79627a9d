"""Tell a lyric's format by what it holds, and read it."""

import logging
import re
from pathlib import Path

from ..errors import SessionError
from ..request import MAX_LINE_CHARACTERS, MAX_LINES, MAX_LYRIC_CHARACTERS, Line
from .lrc import is_lrc, read_lrc
from .plain import read_plain
from .sheet import Sheet
from .subtitles import is_subtitles, read_subtitles

log = logging.getLogger(__name__)

_MAX_ROWS = 10 * MAX_LINES
_LINE_END = re.compile("\r{0,2}\n|[\r\v\f\x85\u2028\u2029]")
_OTHER_DOCUMENT = re.compile(
    r"\s*(\{\\rtf|<\?xml|<!doctype|<html|<REAPER|<tt\b|%PDF|\[Script Info\]|\{\s*\")", re.I
)


def parse_sheet(text: str, name: str) -> Sheet:
    if _OTHER_DOCUMENT.match(text):
        raise SessionError(f"{name} is in a format that is not read. Save it as plain text, LRC or SRT.")
    sheet, rows = Sheet(name), _LINE_END.split(text.replace("\ufeff", ""))
    if len(rows) > _MAX_ROWS:
        raise SessionError(f"{name} has over {_MAX_ROWS} rows, too many for lyrics. Split it.")
    for number, row in enumerate(rows, start=1):
        sheet.check_length(number, row, 10 * MAX_LINE_CHARACTERS)  # word stamps take room
    read = read_subtitles if is_subtitles(rows) else read_lrc if is_lrc(rows) else read_plain
    read(sheet, rows)
    return sheet


def read_sheet(path: Path, encoding: str | None = None) -> Sheet:
    if not path.exists() or path.is_dir():
        raise SessionError(f"There is no lyric file at {path}.")
    with path.open("rb") as file:
        data = file.read(MAX_LYRIC_CHARACTERS + 1)
    if len(data) > MAX_LYRIC_CHARACTERS:
        raise SessionError(
            f"{path} is over {MAX_LYRIC_CHARACTERS // 1_000_000} MB, too large for a lyric file."
        )
    wrong_encoding = SessionError(
        f"{path} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or pass its --encoding, "
        "such as utf-16, cp1252, gbk or euc-kr."
    )

    def decode(part: bytes) -> str:
        try:
            return part.decode(encoding or "utf-8")
        except UnicodeError as error:
            raise wrong_encoding from error
        except LookupError as error:
            raise SessionError(f"{encoding} is not a known encoding. Try utf-16, cp1252 or gbk.") from error

    if data.startswith(b"MThd"):
        from .midi import read_midi  # mido is slow to import

        return read_midi(data, str(path), decode)
    if "\0" in (text := decode(data)):
        raise wrong_encoding
    return parse_sheet(text, str(path))


def _stamped_lines(sheet: Sheet) -> list[Line]:
    if not sheet.is_timed:
        raise SessionError(
            f"{sheet.name} has no timed lines. Start each with a time stamp, such as [00:12.50]."
        )
    for note in sheet.notes:
        log.warning("Note: %s", note)
    lines = [Line(each.start_s or 0, words.text) for each in sheet.passages for words in each.lines]
    return sorted(lines, key=lambda line: line.start_s)


def parse_lrc(text: str, name: str) -> list[Line]:
    """For lyrics that carry their own times. Others go through `timing.timed_rows`."""
    return _stamped_lines(parse_sheet(text, name))


def read_lyrics(path: Path, encoding: str | None = None) -> list[Line]:
    """For files that carry their own times, MIDI among them."""
    return _stamped_lines(read_sheet(path, encoding))
