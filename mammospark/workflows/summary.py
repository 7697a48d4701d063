"""What a job tells its caller."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

Progress = Callable[[str, int, Callable[[], int]], AbstractContextManager[object]]
"""Given a label, a total and a way to ask how much is done; it shows that while its context lasts."""
_SEE_REJECTS = "`mammospark export rejects` lists each with its cause."


def no_progress(label: str, total: int, done: Callable[[], int]) -> AbstractContextManager[object]:
    return nullcontext()


@dataclass
class Summary:
    lines: list[str] = field(default_factory=list)
    figures: dict[str, float] = field(default_factory=dict)
    failure: str | None = None
    """Why the job counts as failed, although what it did is committed."""
    names: dict[str, str | None] = field(default_factory=dict)
    """Of the model and the MLflow run, for a scheduler."""

    def say(self, line: str, **figures: float) -> None:
        self.lines.append(line)
        self.figures |= figures

    def extend(self, other: Summary) -> None:
        self.lines += other.lines
        self.figures |= other.figures
        self.failure = self.failure or other.failure


@dataclass
class Tally:
    """How the items that a job newly tried came out."""

    tried: int = 0
    """With those that met the same passing fault as before, which are neither done nor newly rejected."""
    done: int = 0
    rejected: int = 0
    partial: int = 0
    """Those among the rejected for which something could still be done."""
    reasons: Counter[str] = field(default_factory=Counter)
    later_frames: Counter[bool] = field(default_factory=Counter)
    """Those that are not their image's first, by whether they were lost. A clip is one image, however long."""
    skipped: int = 0
    """Sound items that are not for this job, and so are no rejects that could fail it."""
    skipped_as: str = ""

    def skip(self, reasons: Iterable[str]) -> None:
        for reason in reasons:
            self.skipped += 1
            self.skipped_as = self.skipped_as or reason

    def count(self, reasons: Iterable[str | None]) -> None:
        for reason in reasons:
            self.done += reason is None
            self.rejected += reason is not None
            if reason is not None and (reason in self.reasons or len(self.reasons) < 100):
                self.reasons[reason] += 1

    @property
    def commonest(self) -> str:
        return self.reasons.most_common(1)[0][0]

    def report(self, summary: Summary, noun: str, fatal: bool = True) -> None:
        """Ten or more rejects, over half of those tried, point to a mistake and not to a few bad files."""
        again = self.tried - self.done - self.rejected - self.skipped
        if again > 0:
            summary.say(f"Tried {counted(again, noun)} again in vain; `mammospark export rejects` gives the cause.")
        if self.skipped:
            summary.say(f"Skipped {counted(self.skipped, noun)}{', such as' * (self.skipped > 1)}: {self.skipped_as}")
        if self.rejected:
            how = (" wholly or in part" if self.partial else "") + (", such as" if self.rejected > 1 else "")
            summary.say(f"Rejected {counted(self.rejected, noun)}{how}: {self.commonest}")
        if self.rejected or self.skipped:
            summary.lines = [*(line for line in summary.lines if line != _SEE_REJECTS), _SEE_REJECTS]
        lost, kept = self.rejected - self.partial, self.done + self.partial
        images_lost = lost - self.later_frames[True]
        if fatal and images_lost >= 10 and images_lost > kept - self.later_frames[False]:
            summary.failure = f"{lost} of the {counted(lost + kept, noun)} tried were rejected"


def counted(number: int, noun: str) -> str:
    """
    >>> counted(1, "image"), counted(1200, "image")
    ('1 image', '1,200 images')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(rows: list[list[str]]) -> list[str]:
    """
    >>> table([["a", "bb"], ["ccc", "d"]])
    ['  a    bb', '  ccc  d']
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["".join(f"  {cell:{width}}" for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
