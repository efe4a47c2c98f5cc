"""Expands templates, and finds the public routines that they define.

A template is C. The lines between "//@ for a, b" and "//@ end" are repeated for each combination
of rows from those lists in tables.py, with every @FIELD@ filled in.
"""

import itertools
import re
from dataclasses import dataclass

import fortran_tables
import tables

LISTS = tables.LISTS | fortran_tables.LISTS
LOOP = re.compile(r"^ *//@ for ([^\n]*)\n(.*?)^ *//@ end\n", re.M | re.S)
DEFINITION = re.compile(r"^API ([^(\n]*?[ *])(\w+)\(([^{]*)\)\n\{\n", re.M)


@dataclass(frozen=True)
class Routine:
    result: str  # ends in a space or a star
    name: str
    parameters: tuple[str, ...]

    def head(self, name: str) -> str:
        return f"{self.result}{name}({', '.join(self.parameters)})"

    @property
    def arguments(self) -> list[str]:
        return [re.split(r"[ *]", parameter)[-1] for parameter in self.parameters]


def expand(template: str) -> str:
    def repeat(loop: re.Match[str]) -> str:
        copies = []
        for rows in itertools.product(*(LISTS[name.strip()] for name in loop[1].split(","))):
            fields = {key: value for row in rows for key, value in row.items()}
            copies.append(re.sub(r"@(\w+)@", lambda field: fields[field[1]], loop[2]))
        return "".join(copies)

    return LOOP.sub(repeat, template)


def _routine(match: re.Match[str]) -> Routine:
    parameters = tuple(" ".join(parameter.split()) for parameter in match[3].split(","))
    return Routine(match[1], match[2], parameters)


def find_routines(source: str) -> list[Routine]:
    return [_routine(match) for match in DEFINITION.finditer(source)]


def define_routines(source: str, numbers: dict[str, int]) -> str:
    """Turns each "API" function into its pshmem_ twin, with the public name as a weak alias."""

    def define(match: re.Match[str]) -> str:
        routine = _routine(match)
        name = routine.name
        return (
            f'extern __typeof__(p{name}) {name} __attribute__((weak, alias("p{name}")));\n'
            f"{routine.head('p' + name)}\n{{\n    ISO_ENTER({numbers[name]});\n"
        )

    return DEFINITION.sub(define, source)
