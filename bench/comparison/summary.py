"""Reduces the samples to times and ratios."""

import statistics
from dataclasses import dataclass

from .contenders import Contender, Role
from .runner import Runner, name_for
from .scenarios import SIZES, SWEPT, Row, Scenario


@dataclass(frozen=True)
class Timing:
    nanoseconds: float  # the median, or else the best
    spread: float | None  # half the range over the median; None for a single sample

    @staticmethod
    def of(samples: list[float], best: bool) -> "Timing":
        median = statistics.median(samples)
        spread = (max(samples) - min(samples)) / 2 / median
        return Timing(min(samples) if best else median, spread if len(samples) > 1 else None)


@dataclass(frozen=True)
class Line:
    row: Row
    timings: dict[Contender, Timing]
    failures: dict[Contender, str]

    def _best(self, role: Role) -> float | None:
        times = (timing.nanoseconds for who, timing in self.timings.items() if who.role is role)
        return min(times, default=None)

    @property
    def times_faster(self) -> float | None:
        ours, peer = self._best(Role.OURS), self._best(Role.PEER)
        return peer / ours if ours and peer else None

    @property
    def times_floor(self) -> float | None:
        ours, floor = self._best(Role.OURS), self._best(Role.FLOOR)
        return ours / floor if ours and floor else None

    @property
    def times_baseline(self) -> float | None:
        ours, baseline = self._best(Role.OURS), self._best(Role.BASELINE)
        return ours / baseline if ours and baseline else None

    @property
    def we_failed(self) -> bool:
        return any(who.role is Role.OURS for who in self.failures)


@dataclass(frozen=True)
class Section:
    scenario: Scenario
    contenders: list[Contender]
    lines: list[Line]

    def grid(self) -> dict[str, list[float | None]]:
        """Times faster by operation and size, for a sweep that has a peer; otherwise empty."""
        ratios = {line.row.name: line.times_faster for line in self.lines}
        if not (self.scenario.is_sweep and any(ratios.values())):
            return {}
        return {name.split("-")[0]: [ratios.get(name.format(size)) for size in SIZES]
                for name in SWEPT}


def summarise(runner: Runner, scenario: Scenario, contenders: list[Contender],
              best: bool = False) -> Section:
    lines = []
    for row in scenario.rows:
        line = Line(row, {}, {})
        for contender in contenders:
            key = (scenario.name, contender, name_for(contender, row))
            if key in runner.failures:
                line.failures[contender] = runner.failures[key]
            # A peer keeps the times that it had before failing: dropping them would flatter us.
            if runner.nanoseconds.get(key) and not (contender.role is Role.OURS and line.we_failed):
                line.timings[contender] = Timing.of(runner.nanoseconds[key], best)
        lines.append(line)
    return Section(scenario, contenders, lines)


def three_figures(value: float) -> str:
    decimals = 0 if value >= 99.95 else 1 if value >= 9.995 else 2
    return f"{value:,.{decimals}f}"


def duration(nanoseconds: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("µs", 1e3)):
        if nanoseconds >= size:
            return f"{three_figures(nanoseconds / size)} {unit}"
    return f"{three_figures(nanoseconds)} ns"
