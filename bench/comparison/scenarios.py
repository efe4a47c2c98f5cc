"""What is measured, on which layout, and beside what."""

from dataclasses import dataclass

from .launch import Layout, separate_cores

TCP_FLOORS = ("p-stream", "get-stream", "add-random", "g", "put-1m", "get-1m")
SIZES = ("8", "64", "512", "4k", "16k", "64k", "256k", "1m", "4m", "32m")
SWEPT = ("put-{}", "get-{}", "broadcast-{}-set", "sum-{}-set", "collect-{}-set", "fcollect-{}-set",
         "alltoall-{}-set", "alltoalls-{}-set")


@dataclass(frozen=True)
class Row:
    name: str  # of a row of shmem-bench, or of a whole program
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
    times_itself: bool = False  # such a program prints "seconds" and its figure
    has_peers: bool = True
    variants: tuple[tuple[str, ...], ...] = ()  # of Isoheap's settings, to run beside the defaults
    launches: int = 1  # of each whole program in a round
    is_sweep: bool = False  # shown as a grid of ratios, and run only when named

    def has_floor_for(self, row: Row) -> bool:
        """Between hosts the floor has only words and long transfers."""
        return self.has_floor and (
            self.whole_programs or len(self.layout.hosts) == 1 or row.name in TCP_FLOORS)


def _rows(names: str) -> tuple[Row, ...]:
    return tuple(map(Row, names.split()))


_BARRIERS = _rows("barrier barrier-set barrier-team sum-8-set sum-8-team")
_MESSAGES = _rows("histogram-buffers histogram-am insert-atomics insert-am gather-am")
_LOOPS = _rows("loop-get loop-get-nbi forall-get loop-chain forall-chain loop-insert forall-insert")
_SWEEP = tuple(Row(name.format(size)) for name in SWEPT for size in SIZES)

SCENARIOS = (
    Scenario("node", "One node, 2 PEs, a core each", Layout((2,)), has_floor=True, rows=(
        *_rows("p-stream ctx-p-stream putmem-stream p-quiet g fetch-add round-trip g-static "
               "fetch-add-static round-trip-static put-4k put-1m put-32m iput add-random "
               "put-random-16 put-random-64"),
        *_BARRIERS,
        *_rows("sum-1m-set sum-1m-team broadcast-8-team alltoall-4k-set alltoall-4k-team lock "
               "malloc-free malloc-fill"),
        *_MESSAGES,
        *_LOOPS,
    )),
    Scenario("crowded", "One node, 8 PEs on 2 cores", Layout((8,)), (*_BARRIERS, Row("lock"))),
    Scenario("crowded-hosts", "Two hosts of 2 PEs, all on 2 cores", Layout((2, 2)), _BARRIERS),
    Scenario("hosts", "Two hosts over TCP, a PE and a core each", Layout((1, 1)),
             has_floor=True, rows=(
        *_rows("p-stream ctx-p-stream putmem-stream get-stream add-random iput round-trip "
               "p-quiet g fetch-add put-1m get-1m put-random-16 put-random-64"),
        *_BARRIERS,
        *_rows("sum-4k-team sum-1m-set sum-1m-team broadcast-8-team broadcast-1m-team "
               "broadcast-overlap"),
        *_MESSAGES,
        *_LOOPS,
    )),
    Scenario("links", "The other links over TCP, on those hosts", Layout((1, 1)),
             _rows("g p-stream put-1m barrier"), has_peers=False,
             variants=(("ISOHEAP_LINK=ofi", "FI_PROVIDER=tcp"), ("ISOHEAP_LINK=ucx",))),
    *(Scenario(f"sort-{name}", f"A radix sort {where}, beside the same with MPI_Alltoallv",
               layout, _rows("radix"), whole_programs=True, times_itself=True)
      for name, where, layout in (("node", "on a node", Layout((2,))),
                                  ("hosts", "over TCP", Layout((1, 1))))),
    Scenario("noise", "A barrier of 8 PEs on 2 cores, just after they have filled 96 MiB each",
             Layout((8,)), _rows("noise"), whole_programs=True, times_itself=True,
             has_peers=False, variants=(("ISOHEAP_HUGE_PAGES=never",),)),
    Scenario("startup", "An empty job of 2 PEs (the floor is bare PMIx)", Layout((2,)),
             _rows("empty"), has_floor=True, whole_programs=True, launches=3),
    Scenario("startup-hosts", "An empty job of 64 PEs on 16 hosts, all on 2 cores",
             Layout((4,) * 16), _rows("empty"), has_floor=True, whole_programs=True),
    Scenario("examples", "Whole programs on 2 PEs, start-up included", Layout((2,)),
             whole_programs=True, rows=(
                 Row("stencil", ("1500",)),
                 Row("histogram", ("20000000",)),
                 Row("sort", ("2000000",)),
             )),
    Scenario("sizes-node", "Every size on one node, 2 PEs", Layout((2,)), _SWEEP, is_sweep=True),
    Scenario("sizes-hosts", "Every size over TCP, 2 hosts", Layout((1, 1)), _SWEEP, is_sweep=True),
)


def for_all_cores() -> list[Scenario]:
    """From 2 PEs up to the machine's cores, each with its own."""
    cores = len(separate_cores())
    rows = _rows("barrier sum-8-team sum-1m-team lock alltoall-8-team alltoall-4k-team")
    return [Scenario(f"cores-{pes}", f"One node, {pes} PEs, a core each", Layout((pes,), True),
                     rows)
            for pes in sorted({cores, *(2 ** power for power in range(1, cores.bit_length()))})]
