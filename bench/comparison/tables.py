"""Markdown tables, padded so that they also read well in a terminal."""

from .contenders import Contender
from .scenarios import SIZES
from .summary import Line, Section, duration, three_figures

Table = list[list[str]]  # the heading first


def markdown(table: Table) -> str:
    """Aligns the first column left and the others right. Drops columns with nothing in them."""
    columns = [column for column in zip(*table) if any(column[1:])]
    padded = []
    for index, column in enumerate(columns):
        width = max(3, *map(len, column))
        cells = [cell.rjust(width) if index else cell.ljust(width) for cell in column]
        padded.append([cells[0], "-" * (width - 1) + (":" if index else "-"), *cells[1:]])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in zip(*padded))


def _time_cell(line: Line, contender: Contender) -> str:
    if timing := line.timings.get(contender):
        spread = "" if timing.spread is None else f" ±{timing.spread:.0%}"
        return duration(timing.nanoseconds) + spread
    return "failed" if contender in line.failures else ""


def _ratio_cell(ratio: float | None) -> str:
    return three_figures(ratio) if ratio else ""


def _cells(line: Line, contenders: list[Contender]) -> list[str]:
    return [
        " ".join([line.row.name, *line.row.arguments]),
        *(_time_cell(line, contender) for contender in contenders),
        *map(_ratio_cell, (line.times_faster, line.times_floor, line.times_baseline)),
    ]


def _table(section: Section) -> Table:
    if grid := section.grid():
        return [["Times faster", *SIZES],
                *([name, *map(_ratio_cell, ratios)] for name, ratios in grid.items())]
    heading = ["Row", *(contender.name for contender in section.contenders),
               "Times faster", "Times floor", "Times baseline"]
    return [heading, *(_cells(line, section.contenders) for line in section.lines)]


def _section(section: Section) -> str:
    failures = [f"- {contender.name} failed in {line.row.name}: {why}"
                for line in section.lines for contender, why in line.failures.items()]
    parts = [f"### {section.scenario.title}", markdown(_table(section)), "\n".join(failures)]
    return "\n\n".join(filter(None, parts))


def report(sections: list[Section], rounds: int, best: bool) -> str:
    closing = (
        f"Times are {'the best' if best else 'medians'} of {rounds} round{'s' * (rounds > 1)}, "
        '± half their range. "Times faster" is against the faster peer.\n'
        "Team rows are set against the peers' active-set forms."
    )
    return "\n\n".join([*map(_section, sections), closing])
