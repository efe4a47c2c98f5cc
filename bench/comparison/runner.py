"""Takes the samples. A row that fails is noted and given up; the other rows go on."""

from collections import defaultdict
from dataclasses import dataclass, field

from . import launch
from .contenders import Builder, BuildError, Contender, Role
from .processes import Command, Outcome, execute, progress
from .scenarios import Row, Scenario

Key = tuple[str, Contender, str]  # scenario, contender, row


def name_for(contender: Contender, row: Row) -> str:
    """The row that this contender runs in place of ours."""
    return {Role.PEER: row.peer_name, Role.FLOOR: row.floor_name}.get(contender.role, row.name)


def _reported_rows(outcome: Outcome) -> dict[str, float | None]:
    """Nanoseconds, or None after a wrong result. Libraries may print lines of their own."""
    lines = (line.split(",") for line in outcome.out.splitlines())
    return {
        fields[0]: float(fields[4]) if fields[7] == "ok" else None
        for fields in lines if len(fields) == 8 and fields[7] in ("ok", "wrong")
    }


@dataclass
class Runner:
    builder: Builder
    cores: launch.Cores
    row_ms: int
    patience: int
    nanoseconds: dict[Key, list[float]] = field(default_factory=lambda: defaultdict(list))
    failures: dict[Key, str] = field(default_factory=dict)
    _listings: dict[Contender, list[str]] = field(default_factory=dict)

    def rows_of(self, contender: Contender) -> list[str]:
        """The rows of this contender's shmem-bench, in the order in which it runs them."""
        if contender not in self._listings:
            command = self._bench(contender, launch.Layout((1,)), ["--list"])
            outcome = execute(command, self.patience)
            if outcome.status != 0:
                raise BuildError(f"shmem-bench does not start: {outcome.problem}")
            lines = filter(str.strip, outcome.out.splitlines())
            self._listings[contender] = [line.split()[0] for line in lines]
        return self._listings[contender]

    def run_round(self, scenario: Scenario, contender: Contender) -> None:
        rows = {name_for(contender, row): row for row in scenario.rows
                if contender.role is not Role.FLOOR or scenario.has_floor_for(row)}
        names = [name for name in rows if (scenario.name, contender, name) not in self.failures]
        try:
            if scenario.whole_programs:
                for name in names:
                    self._time_program(scenario, contender, rows[name])
            elif names:
                self._time_rows(scenario, contender, names)
        except BuildError as error:
            self._fail(scenario, contender, names, str(error))

    def _fail(self, scenario: Scenario, contender: Contender, names: list[str], why: str) -> None:
        progress(f"  {contender.name} failed in {', '.join(names)}: {why}")
        for name in names:
            self.failures[scenario.name, contender, name] = why

    def _bench(self, contender: Contender, layout: launch.Layout, arguments: list[str]) -> Command:
        if contender.role is Role.FLOOR and len(layout.hosts) > 1:
            floor: Command = [self.builder.build(contender, "tcp-bench"), *arguments]
            return launch.job(contender, layout, self.cores, floor, {"FLOOR_SERVER": "host0"})
        program: Command = [self.builder.build(contender, "shmem-bench"), *arguments]
        if contender.role is Role.FLOOR:
            return launch.without_launcher(self.cores, program)
        return launch.job(contender, layout, self.cores, program)

    def _time_rows(self, scenario: Scenario, contender: Contender, names: list[str]) -> None:
        pending = [name for name in self.rows_of(contender) if name in names]
        while pending:
            arguments = ["--csv", "--time", str(self.row_ms), *pending]
            outcome = execute(self._bench(contender, scenario.layout, arguments),
                              self.patience + 3 * self.row_ms / 1000)
            if "row,pes," not in outcome.out:
                self._fail(scenario, contender, pending, f"did not start: {outcome.problem}")
                return
            reported = _reported_rows(outcome)
            for name, nanoseconds in reported.items():
                if nanoseconds is None:
                    self._fail(scenario, contender, [name], "wrong result")
                else:
                    self.nanoseconds[scenario.name, contender, name].append(nanoseconds)
            pending = [name for name in pending if name not in reported]
            if pending:
                self._fail(scenario, contender, [pending.pop(0)], outcome.problem)
            elif outcome.status != 0 and None not in reported.values():
                progress(f"  {contender.name} failed after its last row: {outcome.problem}")

    def _time_program(self, scenario: Scenario, contender: Contender, row: Row) -> None:
        program: Command = [self.builder.build(contender, row.name), *row.arguments]
        for _ in range(scenario.launches):
            outcome = execute(launch.job(contender, scenario.layout, self.cores, program),
                              self.patience + scenario.layout.pes)
            if outcome.status != 0:
                self._fail(scenario, contender, [row.name], outcome.problem)
                return
            seconds = (float(outcome.out.partition("seconds ")[2].split()[0])
                       if scenario.times_itself else outcome.seconds)
            self.nanoseconds[scenario.name, contender, row.name].append(seconds * 1e9)
