"""An SVG chart of how many times faster than the faster peer Isoheap is in each row."""

import math
from dataclasses import dataclass
from html import escape

from .summary import Line, Section, three_figures

WIDTH = 820
MARGIN = 16
PLOT_LEFT = 160
PLOT_RIGHT = 730
LINE_HEIGHT = 18
HEADING_HEIGHT = 34
TOP = 76
INK, GRID = "#222222", "#dddddd"
COLOURS = {True: "#1f6fb2", False: "#e07b1a", None: "#999999"}
LEGEND = {True: "targets met", False: "a target missed", None: "no verdict"}


@dataclass(frozen=True)
class Axis:
    """Logarithmic, between two powers of ten."""

    lowest: int
    highest: int

    def x(self, ratio: float) -> float:
        fraction = (math.log10(ratio) - self.lowest) / (self.highest - self.lowest)
        return PLOT_LEFT + fraction * (PLOT_RIGHT - PLOT_LEFT)

    def ticks(self) -> list[float]:
        return [10.0**power for power in range(self.lowest, self.highest + 1)]


def _text(x: float, y: float, words: str, anchor: str = "start", bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{weight}>{escape(words)}</text>'


def _box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return (f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" '
            f'fill="{colour}"/>')


def _legend() -> list[str]:
    shapes = [_text(MARGIN, 24, "Isoheap: times faster than the faster peer", bold=True)]
    x = MARGIN
    for verdict, words in LEGEND.items():
        shapes += [_box(x, 36, 12, 12, COLOURS[verdict]), _text(x + 18, 46, words)]
        x += 140
    return [*shapes, _box(x, 34, 2, 16, INK), _text(x + 10, 46, "target against the peer")]


def _bar(line: Line, ratio: float, axis: Axis, y: float) -> list[str]:
    """Grows from 1, so that a row that we lose points left."""
    left, right = sorted((axis.x(1), axis.x(ratio)))
    shapes = [
        _text(PLOT_LEFT - 10, y + 13, line.row.name, "end"),
        _box(left, y + 3, max(right - left, 1), 12, COLOURS[line.met]),
        _text(WIDTH - MARGIN, y + 13, f"{three_figures(ratio)}×", "end"),
    ]
    if line.row.faster:
        shapes.append(_box(axis.x(line.row.faster) - 1, y + 1, 2, 16, INK))
    return shapes


def svg(sections: list[Section]) -> str | None:
    """Returns None if no row was measured on both Isoheap and a peer."""
    ratios = [ratio for section in sections for line in section.lines if line.times_faster
              for ratio in (line.times_faster, line.row.faster or 1)]
    if not ratios:
        return None
    axis = Axis(math.floor(math.log10(min(1, *ratios))), math.ceil(math.log10(max(10, *ratios))))

    shapes = _legend()
    y = TOP
    for section in sections:
        bars = [(line, line.times_faster) for line in section.lines if line.times_faster]
        if not bars:
            continue
        shapes.append(_text(MARGIN, y + HEADING_HEIGHT - 10, section.scenario.title, bold=True))
        y += HEADING_HEIGHT
        shapes += [_box(axis.x(tick) - 0.5, y, 1, len(bars) * LINE_HEIGHT, GRID)
                   for tick in axis.ticks()]
        for line, ratio in bars:
            shapes += _bar(line, ratio, axis, y)
            y += LINE_HEIGHT
    for baseline in (TOP, y + 18):
        shapes += [_text(axis.x(tick), baseline, f"{tick:,g}×", "middle") for tick in axis.ticks()]

    height = y + 18 + MARGIN
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="{INK}">',
        _box(0, 0, WIDTH, height, "#ffffff"),  # readable on a dark page too
        *shapes,
        "</svg>\n",
    ])
