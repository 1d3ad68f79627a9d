"""What a run did to each section, or would do."""

from msgspec import Struct

from ...sessions.arrangement.song import Arrangement
from .plan import Action, Step


class SectionReport(Struct, frozen=True):
    name: str
    bars: tuple[int, int]  # first and last
    action: Action
    reason: str
    made_bars: list[tuple[float, float]]  # from, and up to but not into
    takes: list[str]  # that it is heard from: a whole one, then any patches

    def __str__(self) -> str:
        ranges = ", ".join(
            f"{first:g}-{end - 1:g}" if end % 1 == 0 else f"{first:g} to {end:g}"
            for first, end in self.made_bars
        )
        action = f"inpaint bars {ranges}" if self.action == "inpaint" else self.action
        reason = f" ({self.reason})" if self.made_bars else f" {self.reason}"
        return f"{self.name}, bars {self.bars[0]}-{self.bars[1]}: {action}{reason}".strip()


def report_of(step: Step, song: Arrangement) -> SectionReport:
    section = step.section

    def bar(sample: int) -> float:
        return round(song.tempo.bar_at(sample / song.rate_hz), 2)

    return SectionReport(
        section.name,
        (section.first_bar, section.first_bar + section.bars - 1),
        step.action,
        step.reason,
        [(bar(span.start), bar(span.end)) for span in step.spans],
        [step.reason] if step.action == "take" else [take.id for _, take in step.takes],
    )


class Report(Struct, frozen=True):
    sections: list[SectionReport]
    files: list[str]  # the mix first; none after a dry run
