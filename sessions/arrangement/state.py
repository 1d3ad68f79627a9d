"""What has been made of a song so far. Times count from each section's start, so that sections can move."""

from collections.abc import Sequence
from itertools import pairwise, product
from pathlib import Path

import msgspec
from msgspec import Struct

from ..errors import SessionError
from ..files import flush_to_disk, replacing
from .song import MAX_SECTIONS, same_times

_FORMAT = 1
_MOST_RECORDS = 3 * MAX_SECTIONS


class SungLine(Struct, frozen=True):
    start_s: float
    text: str  # empty where an instrumental stretch starts
    phonemes: str

    def sounds_like(self, other: "SungLine") -> bool:
        return self.phonemes == other.phonemes and abs(self.start_s - other.start_s) < 1e-3


class Layer(Struct, frozen=True):
    take_id: str
    origin: int  # where the section starts on the take's timeline


class Record(Struct, frozen=True):
    name: str
    count: int  # of sections before it with that name
    recipe: dict[str, str]
    bar_lines_s: list[float]
    lines: list[SungLine]
    layers: list[Layer] = []  # a whole section, then its patches
    is_spare: bool = False  # not in the song when it was last made, but kept in case it comes back

    def differences(self, other: "Record") -> list[str]:
        """Apart from the words."""
        keys = [key for key in self.recipe | other.recipe if self.recipe.get(key) != other.recipe.get(key)]
        if len(self.bar_lines_s) != len(other.bar_lines_s):
            return [*keys, "bars"]
        return keys if same_times(self.bar_lines_s, other.bar_lines_s) else [*keys, "tempo"]

    def changed_slots_s(self, other: "Record") -> list[tuple[float, float]]:
        """Where either has a line that the other lacks. A line has the time until the next."""
        slots_s = []
        for ours, theirs in ((self, other), (other, self)):
            edges_s = pairwise([*(line.start_s for line in ours.lines), ours.bar_lines_s[-1]])
            for line, slot_s in zip(ours.lines, edges_s, strict=True):
                if line.text and not any(line.sounds_like(each) for each in theirs.lines):
                    slots_s.append(slot_s)
        return slots_s


class _State(Struct):
    format: int
    records: list[Record] = []


def read_records(path: Path) -> list[Record]:
    """The latest first."""
    if not path.exists():
        return []
    try:
        state = msgspec.json.decode(path.read_bytes(), type=_State)
    except msgspec.DecodeError as error:
        raise SessionError(f"{path} is damaged ({error}). Delete it to make the song anew.") from error
    if state.format > _FORMAT:
        raise SessionError(f"{path} was written by a newer Punchin. Upgrade this one.")
    return state.records


def write_records(path: Path, records: Sequence[Record]) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.encode(_State(_FORMAT, list(records[:_MOST_RECORDS]))))
        flush_to_disk(scratch)


def match_records(wanted: dict[int, Record], records: Sequence[Record]) -> dict[int, Record]:
    """The audio that each section can keep or patch, even if it was moved or renamed. No two share any."""
    free, found = list(records), {}
    names = {section.name.casefold() for section in wanted.values()}

    def words(record: Record, section: Record) -> bool:
        return [line.phonemes for line in record.lines] == [line.phonemes for line in section.lines]

    def name(record: Record, section: Record) -> bool:
        return record.name.casefold() == section.name.casefold()

    def place(record: Record, section: Record) -> bool:
        return name(record, section) and record.count == section.count

    def renamed(record: Record, _: Record) -> bool:
        return record.name.casefold() not in names

    surest_first = ((place, words), (name, words), (renamed, words), (place,), (name,))
    for is_spare, tests, (index, section) in product((False, True), surest_first, wanted.items()):
        for record in [] if index in found else free:
            is_likely = record.is_spare == is_spare and all(test(record, section) for test in tests)
            if is_likely and not record.differences(section):
                found[index] = record
                free.remove(record)
                break
    return found
