"""Markdown tables, padded so that they also read well in a terminal."""

from .contenders import Contender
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
        return duration(timing.median) + spread
    return "failed" if contender in line.failures else ""


def _cells(line: Line, contenders: list[Contender]) -> list[str]:
    row = line.row
    return [
        " ".join([row.name, *row.arguments]),
        *(_time_cell(line, contender) for contender in contenders),
        three_figures(line.times_faster) if line.times_faster else "",
        f"≥ {row.faster:g}" if row.faster else "",
        three_figures(line.times_floor) if line.times_floor else "",
        f"≤ {row.floor:g}" if row.floor else "",
        {True: "yes", False: "**no**", None: "?" if row.faster or row.floor else ""}[line.met],
    ]


def _section(section: Section) -> str:
    heading = ["Row", *(contender.name for contender in section.contenders),
               "Times faster", "Target", "Times floor", "Target", "Met"]
    table = [heading, *(_cells(line, section.contenders) for line in section.lines)]
    failures = [f"- {contender.name} failed in {line.row.name}: {why}"
                for line in section.lines for contender, why in line.failures.items()]
    parts = [f"### {section.scenario.title}", markdown(table), "\n".join(failures)]
    return "\n\n".join(filter(None, parts))


def report(sections: list[Section], rounds: int) -> str:
    lines = [line for section in sections for line in section.lines]
    verdicts = [line.met for line in lines if line.row.faster or line.row.floor]
    closing = (
        f"Times are medians of {rounds} round{'s' * (rounds > 1)}, ± half their range. "
        '"Times faster" is against the faster peer.\n'
        "Team rows are set against the peers' active-set forms.\n"
        f"Targets: {verdicts.count(True)} met, {verdicts.count(False)} missed, "
        f"{verdicts.count(None)} not measured in full (?)."
    )
    return "\n\n".join([*map(_section, sections), closing])
