"""SRT and WebVTT. Each cue is one line.

Subtitle libraries keep no line numbers and pass over a damaged cue, so the cues are read here.
"""

import html
import re
from itertools import groupby

from .sheet import Sheet
from .tags import read_row

_TIMING = re.compile(r"\s*(?:(\d{1,3}):)?(\d{1,2}):(\d{1,2})(?:[.,:](\d{1,6}))?\s*[-–—]{1,2}>\s*\d+:\d")
_NEARLY_A_TIMING = re.compile(r"\s*\d+:\d+\S*\s*[-–—>]+\s*\d+:|.*\d\s*-->")
_MARKUP = re.compile(r"<rt>[^<]*|</?[a-zA-Z][^<>]*>|<\d+:[\d:.,]+>|\{\\[^{}]*\}|[♪♫]")
_NOT_A_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")


def is_subtitles(rows: list[str]) -> bool:
    return rows[0].upper().startswith("WEBVTT") or any(map(_TIMING.match, rows))


def _cues(sheet: Sheet, rows: list[str]) -> list[tuple[float, list[tuple[int, str]]]]:
    is_vtt = any(row.upper().startswith("WEBVTT") for row in rows[:5])
    cues: list[tuple[float, list[tuple[int, str]]]] = []
    for has_text, group in groupby(enumerate(rows, start=1), lambda pair: bool(pair[1].strip())):
        block = list(group)
        has_timing = any(_TIMING.match(row) for _, row in block)
        if not has_text or (is_vtt and not has_timing and _NOT_A_CUE.match(block[0][1].upper())):
            continue
        for index, (number, row) in enumerate(block):
            following = next(filter(str.strip, rows[number : number + 3]), "")
            is_label = row.strip().isdigit() or (is_vtt and index == 0 and has_timing)
            if timing := _TIMING.match(row):
                hours, minutes, seconds, fraction = timing.groups("0")
                cues.append((int(hours) * 3600 + int(minutes) * 60 + float(f"{seconds}.{fraction}"), []))
            elif _NEARLY_A_TIMING.match(row):
                raise sheet.error(number, "write a cue's times as 00:00:12,500 --> 00:00:16,000.")
            elif is_label and (_TIMING.match(following) or row.upper().startswith("WEBVTT")):
                continue
            elif not cues:
                sheet.note(
                    number, f'"{row.strip()[:40]}" is before the first cue, so it is taken as a heading.'
                )
            elif index == 0 and cues[-1][1] and not _NEARLY_A_TIMING.match(following):
                raise sheet.error(number, f'"{row.strip()[:40]}" is in no cue. Put a row of times above it.')
            else:
                cues[-1][1].append((number, row))
    return cues


def _plain(row: str) -> str:
    return html.unescape(_MARKUP.sub("", row.replace("\\N", " ")))


def read_subtitles(sheet: Sheet, rows: list[str]) -> None:
    # Automatic captions roll: a cue shows the last row again, without its word stamps, above the new one.
    is_rolling, shown = any("><c>" in row for row in rows), ""
    for start_s, cue in _cues(sheet, rows):
        if is_rolling and cue and cue[0][1].split() == shown.split():
            cue = cue[1:]
        shown = _plain(cue[-1][1]) if cue else shown
        read = [read_row(sheet, number, _plain(row)) for number, row in cue]
        text = " ".join(words for words, _ in read if words)
        if text or any(section and section.may_be_wordless for _, section in read):
            sheet.add_timed(start_s, text, cue[0][0])
