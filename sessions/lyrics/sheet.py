"""What every lyric format is read into."""

from dataclasses import dataclass, field

from ..errors import SessionError
from ..request import MAX_LINE_CHARACTERS, MAX_LINES, MAX_TIMELINE_S, Line

_MOST_NOTES = 100


@dataclass(frozen=True)
class Words:
    number: int  # of the line in its file
    text: str


@dataclass
class Passage:
    """Lines sung one after another, or an instrumental stretch if there are none."""

    number: int
    lines: list[Words] = field(default_factory=list)
    start_s: float | None = None
    bar_and_beat: tuple[int, float] | None = None
    bars: int | None = None  # its length


@dataclass(frozen=True)
class Row:
    """A line with its time. One without text starts an instrumental stretch."""

    start_s: float
    text: str
    number: int


@dataclass
class Sheet:
    name: str
    passages: list[Passage] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    line_count: int = 0

    @property
    def is_timed(self) -> bool:
        """Whether it needs no tempo."""
        return all(passage.start_s is not None for passage in self.passages)

    @property
    def lines(self) -> list[Words]:
        return [words for passage in self.passages for words in passage.lines]

    @property
    def stamped_lines(self) -> list[Line]:
        """In order, for a sheet that is timed. Others go through `timing.timed_rows`."""
        lines = [Line(each.start_s or 0, words.text) for each in self.passages for words in each.lines]
        return sorted(lines, key=lambda line: line.start_s)

    def at(self, number: int, message: str) -> str:
        return f"{self.name}, line {number}: {message}"

    def note(self, number: int, message: str) -> None:
        if len(self.notes) <= _MOST_NOTES:
            is_last = len(self.notes) == _MOST_NOTES
            self.notes.append(self.at(number, "there are more notes from here on." if is_last else message))

    def error(self, number: int, message: str) -> SessionError:
        return SessionError(self.at(number, message))

    def check_length(self, number: int, text: str, limit: int = MAX_LINE_CHARACTERS) -> None:
        if len(text) > limit:
            raise self.error(number, f"over {MAX_LINE_CHARACTERS} characters. Split it.")

    def check_time(self, number: int, start_s: float) -> None:
        if start_s > MAX_TIMELINE_S:
            raise self.error(number, f"it starts past {MAX_TIMELINE_S // 3600} hours. Move it earlier.")

    def add(self, passage: Passage) -> None:
        if len(self.passages) == 2 * MAX_LINES:
            raise self.error(passage.number, f"the limit is {2 * MAX_LINES} lines and tags. Split the song.")
        self.passages.append(passage)

    def add_words(self, words: Words) -> None:
        """To the last passage."""
        self.check_length(words.number, words.text)
        self.line_count += 1
        if self.line_count > MAX_LINES:
            raise self.error(words.number, f"the limit is {MAX_LINES} sung lines. Split the song.")
        self.passages[-1].lines.append(words)

    def add_timed(self, start_s: float, text: str, number: int) -> None:
        self.check_time(number, start_s)
        self.add(Passage(number, start_s=max(0, start_s)))
        if text:
            self.add_words(Words(number, text))


def decoded(data: bytes, name: str, encoding: str | None) -> str:
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeError as error:
        raise wrong_encoding(name, encoding) from error
    except LookupError as error:
        raise SessionError(f"{encoding} is not a known encoding. Try utf-16, cp1252 or gbk.") from error


def wrong_encoding(name: str, encoding: str | None) -> SessionError:
    return SessionError(
        f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8, or pass its --encoding, "
        "such as utf-16, cp1252, gbk or euc-kr."
    )


def sung_lines(rows: list[Row]) -> list[Line]:
    return [Line(row.start_s, row.text) for row in rows if row.text]
