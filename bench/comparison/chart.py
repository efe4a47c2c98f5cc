"""An SVG chart of how many times faster than the faster peer Isoheap is in each row."""

import math
from dataclasses import dataclass
from html import escape

from .scenarios import SIZES
from .summary import Line, Section, three_figures

WIDTH = 820
MARGIN = 16
PLOT_LEFT = 160
PLOT_RIGHT = 730
LINE_HEIGHT = 18
HEADING_HEIGHT = 34
TOP = 56
INK, GRID = "#222222", "#dddddd"
CELL_WIDTH = 64
LEGEND = {"faster": "#7db3e0", "level, within 5%": "#cccccc", "slower": "#f0a558"}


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


def _colour(ratio: float) -> str:
    faster, level, slower = LEGEND.values()
    return faster if ratio > 1.05 else level if ratio >= 0.95 else slower


def _legend() -> list[str]:
    shapes = [_text(MARGIN, 24, "Isoheap: times faster than the faster peer", bold=True)]
    x = MARGIN
    for words, colour in LEGEND.items():
        shapes += [_box(x, 36, 12, 12, colour), _text(x + 18, 46, words)]
        x += 140
    return shapes


def _bar(line: Line, ratio: float, axis: Axis, y: float) -> list[str]:
    """Grows from 1, so that a row that we lose points left."""
    left, right = sorted((axis.x(1), axis.x(ratio)))
    return [
        _text(PLOT_LEFT - 10, y + 13, line.row.name, "end"),
        _box(left, y + 3, max(right - left, 1), 12, _colour(ratio)),
        _text(WIDTH - MARGIN, y + 13, f"{three_figures(ratio)}×", "end"),
    ]


def _grid(grid: dict[str, list[float | None]], y: float) -> list[str]:
    """A line for the sizes, and one for each operation."""
    lefts = [PLOT_LEFT + column * CELL_WIDTH for column in range(len(SIZES))]
    shapes = [_text(x + CELL_WIDTH / 2, y + 13, size, "middle") for x, size in zip(lefts, SIZES)]
    for name, ratios in grid.items():
        y += LINE_HEIGHT
        shapes.append(_text(PLOT_LEFT - 10, y + 13, name, "end"))
        for x, ratio in zip(lefts, ratios):
            if ratio:
                shapes += [_box(x, y, CELL_WIDTH - 1, LINE_HEIGHT - 1, _colour(ratio)),
                           _text(x + CELL_WIDTH / 2, y + 13, three_figures(ratio), "middle")]
    return shapes


def svg(sections: list[Section]) -> str | None:
    """Returns None if no row was measured on both Isoheap and a peer."""
    ratios = [line.times_faster for section in sections for line in section.lines
              if line.times_faster]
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
        if grid := section.grid():
            shapes += _grid(grid, y)
            y += (len(grid) + 1) * LINE_HEIGHT
            continue
        shapes += [_box(axis.x(tick) - 0.5, y, 1, len(bars) * LINE_HEIGHT, GRID)
                   for tick in axis.ticks()]
        for line, ratio in bars:
            shapes += _bar(line, ratio, axis, y)
            y += LINE_HEIGHT
        shapes += [_text(axis.x(tick), y + 13, f"{tick:,g}×", "middle") for tick in axis.ticks()]
        y += LINE_HEIGHT

    height = y + MARGIN
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="{INK}">',
        _box(0, 0, WIDTH, height, "#ffffff"),  # readable on a dark page too
        *shapes,
        "</svg>\n",
    ])
