"""The standard's type tables, and the other lists over which templates repeat."""

Row = dict[str, str]

# name: (C type, the name of the distinct type that it is on a 64-bit Linux)
TYPES: dict[str, tuple[str, str]] = {
    "float": ("float", "float"),
    "double": ("double", "double"),
    "longdouble": ("long double", "longdouble"),
    "char": ("char", "char"),
    "schar": ("signed char", "schar"),
    "short": ("short", "short"),
    "int": ("int", "int"),
    "long": ("long", "long"),
    "longlong": ("long long", "longlong"),
    "uchar": ("unsigned char", "uchar"),
    "ushort": ("unsigned short", "ushort"),
    "uint": ("unsigned int", "uint"),
    "ulong": ("unsigned long", "ulong"),
    "ulonglong": ("unsigned long long", "ulonglong"),
    "int8": ("int8_t", "schar"),
    "int16": ("int16_t", "short"),
    "int32": ("int32_t", "int"),
    "int64": ("int64_t", "long"),
    "uint8": ("uint8_t", "uchar"),
    "uint16": ("uint16_t", "ushort"),
    "uint32": ("uint32_t", "uint"),
    "uint64": ("uint64_t", "ulong"),
    "size": ("size_t", "ulong"),
    "ptrdiff": ("ptrdiff_t", "long"),
    "complexf": ("float _Complex", "complexf"),
    "complexd": ("double _Complex", "complexd"),
    "quad": ("iso_quad", "quad"),  # Fortran's REAL*16
}

COMPLEX = "complexf complexd"
REAL = "float double longdouble"
INTEGERS = "char schar short int long longlong uchar ushort uint ulong ulonglong"
FIXED = "int8 int16 int32 int64 uint8 uint16 uint32 uint64"
RMA = f"{REAL} {INTEGERS} {FIXED} size ptrdiff"
WORDS = RMA.replace("longdouble", "")
BITWISE_AMO = "uint ulong ulonglong int32 int64 uint32 uint64"
STANDARD_AMO = f"int long longlong {BITWISE_AMO} size ptrdiff"
EXTENDED_AMO = f"float double {STANDARD_AMO}"
OLD_AMO = "int long longlong"
OLD_EXTENDED_AMO = f"float double {OLD_AMO}"
BITWISE_REDUCE = f"uchar ushort uint ulong ulonglong {FIXED} size"
OLD_REDUCE = "short int long longlong"

BITWISE = {"and": "a & b", "or": "a | b", "xor": "a ^ b"}
ORDERING = {"max": "a > b ? a : b", "min": "a < b ? a : b"}
# A NaN wins, wherever it stands.
REAL_ORDERING = {"max": "((a > b) | (a != a)) ? a : b", "min": "((a < b) | (a != a)) ? a : b"}
ARITHMETIC = {"sum": "a + b", "prod": "a * b"}


def mpi_calls(names: str) -> list[dict[str, str]]:
    """Each as C calls it, and as Fortran's two interfaces do."""
    return [
        {"CALL": call}
        for name in names.split()
        for call in (f"MPI_{name}", f"mpi_{name.lower()}_", f"mpi_{name.lower()}_f08_")
    ]


def typed(names: str, **fields: str) -> list[Row]:
    return [
        {
            "NAME": name,
            "TYPE": TYPES[name][0],
            "BASE": TYPES[name][1],
            "SIGNED": "false" if TYPES[name][1].startswith("u") else "true",
            **fields,
        }
        for name in names.split()
    ]


def named(names: str) -> list[Row]:
    return [{"NAME": name} for name in names.split()]


def operations(results: dict[str, str], names: str) -> list[Row]:
    return [row for op, result in results.items() for row in typed(names, OP=op, RESULT=result)]


def untyped(*suffixes: str) -> list[Row]:
    """Forms such as shmem_put32 and shmem_putmem."""
    return [
        {
            "PREFIX": "",
            "SUFFIX": suffix,
            "TYPE": "void",
            "WIDTH": "1" if suffix == "mem" else str(int(suffix) // 8),
        }
        for suffix in suffixes
    ]


def updates(names: str, verb: str, fetch_verb: str) -> list[Row]:
    builtin = verb.removeprefix("atomic_").replace("inc", "add")
    rows = typed(names, VERB=verb, FETCH_VERB=fetch_verb, BUILTIN=builtin, OP=builtin.upper())
    for row in rows:
        takes_value = not verb.endswith("inc")
        row["VALUE"] = "value" if takes_value else "1"
        row["VALUE_PARAMETER"] = f"{row['TYPE']} value, " if takes_value else ""
        row["VALUE_ARGUMENT"] = "value, " if takes_value else ""
    return rows


NO_CONTEXT = {
    "CTX": "",
    "CTX_PARAMETER": "",
    "CTX_ARGUMENT": "SHMEM_CTX_DEFAULT",
    "CTX_ALONE": "void",
    "CTX_NAME": "",
    "CTX_PASSED": "",
    "CTX_TEST": "",
}
CONTEXT = {
    "CTX": "ctx_",
    "CTX_PARAMETER": "shmem_ctx_t ctx, ",
    "CTX_ARGUMENT": "ctx",
    "CTX_ALONE": "shmem_ctx_t ctx",
    "CTX_NAME": "ctx",
    "CTX_PASSED": "ctx, ",
    "CTX_TEST": "isoheap_is_inlined(ctx) && ",
}


def all_spellings(current: list[Row], old: list[Row]) -> list[Row]:
    """The old names of the atomics have no form with a context."""
    plain = [{**row, **NO_CONTEXT} for row in current + old]
    return plain + [{**row, **CONTEXT} for row in current]


TYPED_FORMS = [
    {**row, "PREFIX": row["NAME"] + "_", "SUFFIX": "", "WIDTH": f"sizeof({row['TYPE']})"}
    for row in typed(RMA)
]
SIZED_FORMS = untyped("8", "16", "32", "64", "128")

CURRENT_UPDATES = [
    *updates(STANDARD_AMO, "atomic_add", "atomic_fetch_add"),
    *updates(STANDARD_AMO, "atomic_inc", "atomic_fetch_inc"),
    *(row for op in BITWISE for row in updates(BITWISE_AMO, f"atomic_{op}", f"atomic_fetch_{op}")),
]
OLD_UPDATES = [*updates(OLD_AMO, "add", "fadd"), *updates(OLD_AMO, "inc", "finc")]

NOT_VECTORISED = f"longdouble quad {COMPLEX}".split()
KERNELS = [
    # The loops' operands are the same array or disjoint, which the compiler cannot know.
    {**row, "SIMD": "" if row["NAME"] in NOT_VECTORISED else "#pragma omp simd"}
    for row in operations(BITWISE, INTEGERS)
    + operations(ORDERING, INTEGERS)
    + operations(REAL_ORDERING, f"{REAL} quad")
    + operations(ARITHMETIC, f"{INTEGERS} {REAL} quad {COMPLEX}")
]

ATOMIC_LOAD = {"ORDER": "isoheap_full_fence(), ", "COUNTED": " && isoheap_may_fetch()"}

LISTS: dict[str, list[Row]] = {
    "contexts": [NO_CONTEXT, CONTEXT],
    "directions": [{"VERB": "put"}, {"VERB": "get"}],
    "my_pe_names": named("shmem_my_pe _my_pe"),
    "n_pes_names": named("shmem_n_pes _num_pes"),
    "heap_names": [
        dict(zip(("MALLOC", "ALIGN", "REALLOC", "FREE"), names.split()))
        for names in (
            "shmem_malloc shmem_align shmem_realloc shmem_free",
            "shmalloc shmemalign shrealloc shfree",
        )
    ],
    "cache_routines": named("shmem_clear_cache_inv shmem_set_cache_inv shmem_udcflush"),
    "cache_line_routines": named(
        "shmem_clear_cache_line_inv shmem_set_cache_line_inv shmem_udcflush_line"
    ),
    "completions": [
        {"NBI": "", "FLAGS": "0", "GET": "get"},
        {"NBI": "_nbi", "FLAGS": "ISO_RMA_NONBLOCKING", "GET": "get_nonblocking"},
    ],
    "rma_types": typed(RMA),
    "contiguous_forms": TYPED_FORMS + SIZED_FORMS + untyped("mem"),
    "strided_forms": TYPED_FORMS + SIZED_FORMS,
    "team_forms": TYPED_FORMS + untyped("mem"),
    "active_set_forms": untyped("32", "64"),
    "standard_amo_types": typed(STANDARD_AMO),
    "extended_amo_types": typed(EXTENDED_AMO),
    "current_updates": CURRENT_UPDATES,
    "all_updates": all_spellings(CURRENT_UPDATES, OLD_UPDATES),
    "all_extended_atomics": all_spellings(
        typed(EXTENDED_AMO, ATOMIC="atomic_"), typed(OLD_EXTENDED_AMO, ATOMIC="")
    ),
    "all_compare_swaps": all_spellings(
        typed(STANDARD_AMO, VERB="atomic_compare_swap"), typed(OLD_AMO, VERB="cswap")
    ),
    "scalar_wait_types": typed(f"short ushort {STANDARD_AMO}"),
    # The generics take shorts too, as other libraries' do, through routines that are extensions.
    "set_wait_types": typed(STANDARD_AMO, X="") + typed("short ushort", X="x"),
    "old_wait_types": typed(OLD_REDUCE),
    "wait_values": [
        {"VECTOR": "", "CONST": "", "VALUE": "cmp_value", "ADDRESS": "&cmp_value", "ONE": "true"},
        {
            "VECTOR": "_vector",
            "CONST": "const ",
            "VALUE": "*cmp_values",
            "ADDRESS": "cmp_values",
            "ONE": "false",
        },
    ],
    "wait_or_test": [{"VERB": "wait_until", "BLOCK": "true"}, {"VERB": "test", "BLOCK": "false"}],
    "team_reductions": operations(BITWISE, BITWISE_REDUCE)
    + operations(ORDERING, RMA)
    + operations(ARITHMETIC, f"{RMA} {COMPLEX}"),
    "active_set_reductions": operations(BITWISE, OLD_REDUCE)
    + operations(ORDERING, f"{OLD_REDUCE} {REAL}")
    + operations(ARITHMETIC, f"{OLD_REDUCE} {REAL} {COMPLEX}"),
    "scans": typed(f"{RMA} {COMPLEX}", VERB="inscan", KIND="ISO_INSCAN")
    + typed(f"{RMA} {COMPLEX}", VERB="exscan", KIND="ISO_EXSCAN"),
    "kernels": KERNELS,
    "instruction_sets": [{"SET": "portable", "BUILT": "1"}]
    + [{"SET": name, "BUILT": "defined(__x86_64__)"} for name in ("avx2", "avx512")],
    # The race detector's hooks.
    "hook_sizes": [{"SIZE": str(size)} for size in (1, 2, 4, 8, 16)],
    "hook_alignments": [{"ALIGNMENT": ""}, {"ALIGNMENT": "unaligned_"}],
    "hook_words": [{"BITS": str(bits)} for bits in (8, 16, 32, 64, 128)],
    "hook_updates": [{"VERB": "exchange", "BUILTIN": "exchange_n"}]
    + [
        {"VERB": f"fetch_{op}", "BUILTIN": f"fetch_{op}"}
        for op in "add sub and or xor nand".split()
    ],
    "mpi_sends": mpi_calls(
        "Send Bsend Rsend Isend Ibsend Issend Irsend Start Startall Pready Win_complete Win_post "
        "Ibarrier Ibcast Igather Igatherv Iscatter Iscatterv Iallgather Iallgatherv Ialltoall "
        "Ialltoallv Ialltoallw Ireduce Iallreduce Ireduce_scatter Ireduce_scatter_block Iscan "
        "Iexscan Ineighbor_allgather Ineighbor_allgatherv Ineighbor_alltoall Ineighbor_alltoallv "
        "Ineighbor_alltoallw Isendrecv Comm_idup Irecv "
    ),
    "mpi_receives": mpi_calls(
        "Mrecv Probe Mprobe Iprobe Improbe Wait Waitall Waitany Waitsome Test Testall Testany "
        "Testsome Request_get_status Parrived Win_start Win_wait Win_test Win_lock Win_lock_all "
    ),
    "mpi_exchanges": mpi_calls(
        "Ssend Sendrecv Sendrecv_replace Barrier Bcast Gather Gatherv Scatter Scatterv Allgather "
        "Allgatherv Alltoall Alltoallv Alltoallw Reduce Allreduce Reduce_scatter "
        "Reduce_scatter_block Scan Exscan Neighbor_allgather Neighbor_allgatherv "
        "Neighbor_alltoall Neighbor_alltoallv Neighbor_alltoallw Comm_split Comm_split_type "
        "Comm_dup Comm_create Win_create Win_allocate Win_allocate_shared Win_free Win_fence "
        "Win_unlock Win_unlock_all Win_flush Win_flush_all Recv Win_create_dynamic Finalize "
        "Cart_create Cart_sub Graph_create Dist_graph_create Dist_graph_create_adjacent "
        "Comm_create_group Comm_dup_with_info Intercomm_create Intercomm_merge File_open "
        "File_close File_sync "
    ),
    "hook_prefixes": [{"PREFIX": "wrap"}, {"PREFIX": "tsan"}],
    "openmp_schedules": [
        {"SCHEDULE": name}
        for name in "static dynamic guided nonmonotonic_dynamic nonmonotonic_guided".split()
    ],
    "openmp_runtime_schedules": [
        {"SCHEDULE": f"{kind}runtime"} for kind in ("", "nonmonotonic_", "maybe_nonmonotonic_")
    ],
    "openmp_barriers": named("barrier loop_end sections_end"),
    "openmp_exclusions": [
        {"NAME": "critical", "OBJECT": "&outermost.start"},
        {"NAME": "atomic", "OBJECT": "&outermost.end"},
        {"NAME": "ordered", "OBJECT": "&region()->ordered"},
    ],
    "openmp_locks": [{"SET": "GOMP_critical_name_start", "UNSET": "GOMP_critical_name_end"}]
    + [
        {"SET": f"omp_set_{kind}", "UNSET": f"omp_unset_{kind}"}
        for kind in ("lock", "nest_lock", "lock_", "nest_lock_")
    ],
    "openmp_lock_tests": named(
        "omp_test_lock omp_test_nest_lock omp_test_lock_ omp_test_nest_lock_"
    ),
    # What is inlined.
    "scalar_stores": all_spellings(
        typed(WORDS, VERB="p") + typed(EXTENDED_AMO, VERB="atomic_set"),
        typed(OLD_EXTENDED_AMO, VERB="set"),
    ),
    "scalar_loads": all_spellings(
        typed(WORDS, VERB="g", ORDER="", COUNTED="")
        + typed(EXTENDED_AMO, VERB="atomic_fetch", **ATOMIC_LOAD),
        typed(OLD_EXTENDED_AMO, VERB="fetch", **ATOMIC_LOAD),
    ),
    "swaps": all_spellings(
        typed(EXTENDED_AMO, VERB="atomic_swap"), typed(OLD_EXTENDED_AMO, VERB="swap")
    ),
    # Transfers that are inlined when they are of one 8-byte word, which is this many elements.
}

LISTS["inlined"] = [
    {"NAME": f"{row['CTX']}{row['NAME']}_{row[verb]}"}
    for name in ("scalar_stores", "scalar_loads", "swaps", "all_compare_swaps", "all_updates")
    for row in LISTS[name]
    for verb in ("VERB", "FETCH_VERB")
    if verb in row
] + [
    {"NAME": f"{context['CTX']}{row['PREFIX']}{verb}{row['SUFFIX']}{signal}{completion['NBI']}"}
    for context in LISTS["contexts"]
    for row in LISTS["contiguous_forms"]
    for verb, signal in (("put", ""), ("get", ""), ("put", "_signal"))
    for completion in LISTS["completions"]
]
