"""Give every line of a sheet its time. Untimed lines are laid on the bar grid."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import median

from ..tempo import TempoMap
from .sheet import Passage, Row, Sheet, Words

# Syllables a second: an easy line, a brisk one, and the most that is asked of a singer.
_EASY, BRISK, FASTEST = 2.5, 4, 6
_BREATH_S = 0.4
_SLACK = 1e-3  # of a bar or a second, for times that were rounded


@dataclass(frozen=True)
class Size:
    syllables: int
    least_s: float  # the shortest time that it can be sung in


Measure = Callable[[str], Size]


@dataclass(frozen=True)
class _Grid:
    """Lines take whole slots. Equal slots keep phrases square, and lines still when one is changed."""

    tempo: TempoMap
    measure: Measure
    slot_bars: float = 1
    breathes: bool = True

    def needs_s(self, text: str) -> float:
        size = self.measure(text)
        return max(size.least_s, size.syllables / BRISK) + _BREATH_S if self.breathes else size.least_s

    def walk(self, passages: list[Passage], start_s: float) -> tuple[list[Row], float]:
        """The rows, and the time that they need until."""
        rows, needed_s, tempo = [], start_s, self.tempo
        bar = float(math.floor(tempo.bar_at(start_s) + 0.5))
        if self.slot_bars < 1:
            bar = round(tempo.bar_at(start_s) / self.slot_bars) * self.slot_bars
        for index, passage in enumerate(passages):
            if index:
                bar = math.ceil(bar - _SLACK)
                start_s = tempo.bar_seconds(bar)
            if passage.bars:
                bar += passage.bars
                needed_s = tempo.bar_seconds(bar)
                inside = _lay([replace(passage, bars=None)], tempo, self.measure, start_s, needed_s)
                rows += inside
                if inside[-1].start_s >= needed_s - _SLACK:  # too many lines for its length
                    needed_s = inside[-1].start_s + self.needs_s(inside[-1].text)
                    bar = tempo.bar_at(needed_s)
                continue
            for words in passage.lines:
                rows.append(Row(start_s, words.text, words.number))
                sung_s = start_s + self.needs_s(words.text)
                bar += self.slot_bars * max(
                    1, math.ceil((tempo.bar_at(sung_s) - bar) / self.slot_bars - _SLACK)
                )
                # The last line may come short of a whole slot, but not of most of it.
                needed_s = max(sung_s, tempo.bar_seconds(bar - 0.4 * self.slot_bars))
                start_s = tempo.bar_seconds(bar)
        return rows, needed_s


def _lay(
    passages: list[Passage], tempo: TempoMap, measure: Measure, start_s: float, end_s: float
) -> list[Row]:
    """On the roomiest grid that holds them. If none does, they keep a singable pace and run past the end."""
    lines = [words for passage in passages for words in passage.lines]
    if len(passages) == 1 and len(lines) <= 1:
        return [Row(start_s, words.text, words.number) for words in lines or [Words(passages[0].number, "")]]
    quarter = tempo.quarter_at(start_s)
    meter = tempo.meter_at(quarter)
    bar_s = meter.quarters_per_bar * 60 / tempo.bpm_at(quarter)
    easy_s = median([measure(words.text).syllables for words in lines] or [0]) / _EASY + _BREATH_S
    easy_bars = 2 ** math.ceil(math.log2(max(1, easy_s / bar_s)))
    most_bars = easy_bars if end_s == math.inf else 2 * easy_bars
    whole = [most_bars >> halvings for halvings in range(most_bars.bit_length())]
    parts = [1 / count for count in sorted({2, meter.numerator}) if meter.numerator % count == 0]
    for breathes in (True, False):
        for slot_bars in (*whole, *parts):
            rows, needed_s = _Grid(tempo, measure, slot_bars, breathes).walk(passages, start_s)
            if needed_s <= end_s + _SLACK:
                return rows
    return _Grid(tempo, measure).walk(passages, start_s)[0]


def _anchor_s(sheet: Sheet, passage: Passage, tempo: TempoMap) -> float | None:
    if passage.bar_and_beat is None:
        return passage.start_s
    bar, beat = passage.bar_and_beat
    meter = tempo.meter_at(tempo.bar_quarter(bar))
    if beat >= meter.numerator + 1:
        raise sheet.error(
            passage.number, f"bar {bar} has {meter.numerator} beats. Move the line to the next bar."
        )
    return tempo.seconds_at(tempo.bar_quarter(bar) + (beat - 1) * 4 / meter.denominator)


def timed_rows(
    sheet: Sheet, tempo: TempoMap, measure: Measure, start_s: float = 0, end_s: float = math.inf
) -> list[Row]:
    """In order. Lines with no position go from `start_s`; any that do not fit start at `end_s` or later."""
    runs: list[tuple[float, list[Passage]]] = []
    for passage in sheet.passages:
        anchor_s = _anchor_s(sheet, passage, tempo)
        if anchor_s is not None or not runs:
            runs.append((start_s if anchor_s is None else anchor_s, []))
        runs[-1][1].append(passage)
    starts_s = sorted(from_s for from_s, _ in runs)
    rows: list[Row] = []
    for from_s, passages in runs:
        following = bisect_right(starts_s, from_s)
        to_s = starts_s[following] if following < len(starts_s) else end_s if end_s > from_s else math.inf
        laid = _lay(passages, tempo, measure, from_s, to_s)
        if following < len(starts_s) and (
            late := [row for row in laid if row.start_s >= to_s - _SLACK and row.text]
        ):
            raise sheet.error(
                late[0].number, "it does not fit before the next position. Move that one later."
            )
        sheet.check_time(laid[-1].number, laid[-1].start_s)
        rows += laid
    return sorted(rows, key=lambda row: row.start_s)
