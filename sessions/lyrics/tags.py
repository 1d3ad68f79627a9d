"""What a lyric holds for the reader, not the singer: tags, section names and credits."""

import re
from dataclasses import dataclass

from .sheet import Sheet

_BRACKETED = re.compile(r"[\[［【]([^\[\]［］【】]*)[\]］】]")
_WORD_STAMP = re.compile(r"<\d+:\d+(?::\d+)?(?:[.,:]\d+)?>")
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u2060\u00ad"))
_WORDLESS = r"instrumental|interlude|solo|inst|间奏|前奏"
_MAY_BE_WORDLESS = r"intro|outro|break|breakdown|drop|尾奏"
_SUNG = r"verse|(?:pre|post)[- ]?chorus|chorus|refrain|hook|bridge|主歌|副歌|桥段"
_KIND = re.compile(
    rf"(?<![a-z])(?:({_WORDLESS})|({_MAY_BE_WORDLESS})|({_SUNG}))(?![a-z]) ?(\d*)", re.IGNORECASE
)
_BARS = re.compile(r"(?<![\d.])(\d{1,4})[- ]?bars?\b", re.IGNORECASE)
_TIMES = r"(?:[x×] ?([1-9]\d?)|([1-9]\d?) ?[x×])"
_BARE_NAME = re.compile(
    r"[(*]{0,2}(?:repeat (?=chorus|refrain|hook|verse))?"
    r"(?:intro|verse|(?:pre|post)[- ]?chorus|chorus|refrain|hook|bridge|solo|break|instrumental|outro"
    rf"|interlude|主歌|副歌|间奏)(?: ?\d*| one| two| three| four)"
    rf"(?: \(?{_TIMES}|[:,]? \(?\d{{1,4}} bars?)?[)*:：]{{0,3}}",
    re.IGNORECASE,
)
_REPEAT = re.compile(rf"(?:[(\[]|(?<!\S)(?=[x×][2-4]$)){_TIMES}[)\]]?$", re.IGNORECASE)
_HEADER = re.compile(r"\s*(ti|ar|al|au|by|re|ve|la|id|lang|length|offset|tool|#)\s*:", re.IGNORECASE)
_CREDIT = re.compile(
    r"(作?[词詞曲]|[编編]曲|制作人?|演唱|title|artist|composer|lyrics"
    r"|(song)?writer(s|\(s\))|(lyrics|words|music|written|composed) by) ?[:：]",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Section:
    name: str  # such as "verse 2"
    is_wordless: bool
    may_be_wordless: bool  # if no lines follow
    is_repeat: bool  # as in [Repeat chorus]
    bars: int | None
    times: int


def _tidy(text: str) -> str:
    return " ".join(_WORD_STAMP.sub("", text).translate(_INVISIBLE).split())


def sung_text(text: str) -> str:
    """Without what is written for the reader: [tags], word stamps, or a bare section name."""
    words = _tidy(_BRACKETED.sub(" ", text))
    return "" if _BARE_NAME.fullmatch(words) else words


def without_repeat(text: str) -> tuple[str, int]:
    """For a line that ends in (x2)."""
    found = _REPEAT.search(text)
    return (text[: found.start()], int(found[1] or found[2])) if found else (text, 1)


def _section(label: str) -> Section | None:
    bars = _BARS.search(label)
    kind = _KIND.search(_BARS.sub("", label))
    if not kind or _HEADER.match(label):
        return None
    times = re.search(rf"(?<!\w){_TIMES}(?!\w)", label, re.IGNORECASE)
    name = re.sub("[- ]", "", kind[1] or kind[2] or kind[3]).lower()
    return Section(
        f"{name} {kind[4]}".strip(),
        is_wordless=bool(kind[1]),
        may_be_wordless=not kind[3],
        is_repeat="repeat" in label.lower() and not times,
        bars=int(bars[1]) if bars else None,
        times=int(times[1] or times[2]) if times else 1,
    )


def read_row(sheet: Sheet, number: int, text: str, is_timed: bool = True) -> tuple[str, Section | None]:
    """A row's words and the section that it starts. Notes name what may have been meant as words."""
    section, follows_words = None, False
    pieces = [_tidy(piece) for piece in _BRACKETED.split(text)]
    for before, label in zip(pieces[::2], pieces[1::2], strict=False):
        follows_words |= any(map(str.isalnum, before))
        found = None if follows_words else _section(label)
        section = section or found
        if label and not found and not _HEADER.match(label):
            sheet.note(number, f'"[{label[:40]}]" is taken as a tag. To sing it, use round brackets.')
    words = _tidy(_BRACKETED.sub(" ", text))
    if _BARE_NAME.fullmatch(words):
        if is_timed or words.isalpha():
            sheet.note(number, f'"{words}" is taken as a section name. To sing it, add a full stop.')
        return "", _section(words)
    if _CREDIT.match(words):
        sheet.note(number, f'"{words[:40]}" is taken as a credit. To sing it, remove the colon.')
        return "", section
    return words, section


def is_comment(sheet: Sheet, number: int, row: str) -> bool:
    if re.match(r"\s*#\w", row):
        sheet.note(number, f'"{row.strip()[:40]}" is taken as a comment. To sing it, remove the #.')
    return row.lstrip().startswith("#")
