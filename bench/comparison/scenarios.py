"""What is measured, on which layout, and what Isoheap aims for in each row."""

from dataclasses import dataclass

from .launch import Layout


@dataclass(frozen=True)
class Row:
    name: str  # of a row of shmem-bench, or of a whole program
    faster: float | None = None  # at least this many times faster than the faster peer
    floor: float | None = None  # at most this many times the floor
    arguments: tuple[str, ...] = ()

    @property
    def peer_name(self) -> str:
        """The peers have no teams, so a team form competes with their active-set form."""
        return self.name.replace("-team", "-set")

    @property
    def floor_name(self) -> str:
        """The floor has only one form of each operation."""
        return self.name.removesuffix("-team").removesuffix("-set").removesuffix("-static")


@dataclass(frozen=True)
class Scenario:
    name: str
    title: str
    layout: Layout
    rows: tuple[Row, ...]
    has_floor: bool = False
    whole_programs: bool = False
    launches: int = 1  # of each whole program in a round

    def has_floor_for(self, row: Row) -> bool:
        """Between hosts the floor batches only single words, and so is one only for some rows."""
        return self.has_floor and (len(self.layout.hosts) == 1 or row.floor is not None)


def _both_forms(name: str, faster: float, floor: float | None = None) -> tuple[Row, Row]:
    return Row(f"{name}-set", faster, floor), Row(f"{name}-team", faster, floor)


def _barriers(faster: float, floor: float | None = None) -> tuple[Row, ...]:
    return Row("barrier", faster, floor), *_both_forms("barrier", faster, floor)


SCENARIOS = (
    Scenario("node", "One node, 2 PEs, a core each", Layout((2,)), has_floor=True, rows=(
        Row("p-stream", 10),
        Row("ctx-p-stream"),
        Row("putmem-stream"),
        Row("p-quiet", 8),
        Row("g", 15),
        Row("fetch-add", 8, 1.5),
        Row("round-trip", 0.95, 1.15),
        Row("g-static", 150),
        Row("fetch-add-static", 100),
        Row("round-trip-static", 3),
        Row("put-4k", 15, 1.3),
        Row("put-1m", 0.95, 1.1),
        Row("put-32m", 0.95, 1.1),
        Row("iput", 20),
        Row("add-random", 5, 1.3),
        *_barriers(3, 1.3),
        *_both_forms("sum-8", 3),
        *_both_forms("sum-1m", 4),
        *_both_forms("alltoall-4k", 8),
        Row("lock", 2),
        Row("malloc-free", 2.5),
    )),
    Scenario("crowded", "One node, 8 PEs on 2 cores", Layout((8,)), rows=(
        *_barriers(2),
        *_both_forms("sum-8", 2),
        Row("lock", 2),
    )),
    Scenario("crowded-hosts", "Two hosts of 2 PEs, all on 2 cores", Layout((2, 2)), rows=(
        *_barriers(1.5),
        *_both_forms("sum-8", 1.5),
    )),
    Scenario("hosts", "Two hosts over TCP, a PE and a core each", Layout((1, 1)),
             has_floor=True, rows=(
        Row("p-stream", 200, 2),
        Row("ctx-p-stream"),
        Row("putmem-stream"),
        Row("get-stream", floor=3),
        Row("add-random", 200, 2.5),
        Row("iput", 200),
        Row("round-trip", 1.5),
        Row("p-quiet", 0.9),
        Row("g", 0.9, 1.3),
        Row("fetch-add", 0.9),
        Row("put-1m", 0.9),
        *_barriers(1),
        *_both_forms("sum-8", 1),
        *_both_forms("sum-1m", 1),
    )),
    Scenario("startup", "An empty job of 2 PEs (the floor is bare PMIx)", Layout((2,)),
             has_floor=True, whole_programs=True, launches=3, rows=(Row("empty", floor=1.2),)),
    Scenario("examples", "Whole programs on 2 PEs, start-up included", Layout((2,)),
             whole_programs=True, rows=(
                 Row("stencil", arguments=("1500",)),
                 Row("histogram", arguments=("20000000",)),
                 Row("sort", arguments=("2000000",)),
             )),
)
