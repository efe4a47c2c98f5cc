"""The lists over which the Fortran bindings' templates repeat. They follow OpenSHMEM 1.4."""

from tables import ARITHMETIC, BITWISE, ORDERING, Row

# The name in a routine: (C type, the reduction kernels' name for it)
SIZED_TYPES = {
    "int4": ("int32_t", "int"),
    "int8": ("int64_t", "long"),
    "real4": ("float", "float"),
    "real8": ("double", "double"),
    "real16": ("iso_quad", "quad"),
    "comp4": ("float _Complex", "complexf"),
    "comp8": ("double _Complex", "complexd"),
}
DEFAULT_TYPES = {
    "character": "char",
    "complex": "float _Complex",
    "double": "double",
    "integer": "int",
    "logical": "iso_logical",
    "real": "float",
}

# 4 and 8 count bytes, so PUT8 is C's put64. The larger numbers count bits.
SUFFIX_BYTES = {"4": 4, "8": 8, "32": 4, "64": 8, "128": 16, "mem": 1}


def sized(names: str, **fields: str) -> list[Row]:
    return [
        {"PREFIX": f"{name}_", "TYPE": SIZED_TYPES[name][0], "BASE": SIZED_TYPES[name][1], **fields}
        for name in names.split()
    ]


def typed_forms(names: str) -> list[Row]:
    return [
        {"PREFIX": f"{name}_", "SUFFIX": "", "TYPE": c_type, "WIDTH": f"sizeof({c_type})"}
        for name in names.split()
        for c_type in [DEFAULT_TYPES[name]]
    ]


def untyped_forms(suffixes: str) -> list[Row]:
    return [
        {"PREFIX": "", "SUFFIX": suffix, "TYPE": "void", "WIDTH": str(SUFFIX_BYTES[suffix])}
        for suffix in suffixes.split()
    ]


INTEGERS = "int4 int8"
REALS = "real4 real8 real16"
DEFAULT_INTEGER = [{"PREFIX": "", "TYPE": "int"}]
STRIDED = typed_forms("complex double integer logical real") + untyped_forms("4 8 32 64 128")

LISTS: dict[str, list[Row]] = {
    "fortran_my_pe_names": [{"NAME": "shmem_my_pe"}, {"NAME": "my_pe"}],
    "fortran_n_pes_names": [{"NAME": "shmem_n_pes"}, {"NAME": "num_pes"}],
    "fortran_cache_line_routines": [
        {"NAME": "shmem_set_cache_line_inv"},
        {"NAME": "shmem_udcflush_line"},
    ],
    "fortran_contiguous_forms": STRIDED + typed_forms("character") + untyped_forms("mem"),
    "fortran_strided_forms": STRIDED,
    "fortran_collective_forms": untyped_forms("4 8 32 64"),
    "fortran_gathers": [{"VERB": "collect"}, {"VERB": "fcollect"}],
    "fortran_integer_atomics": sized(INTEGERS),
    "fortran_extended_atomics": sized(f"{INTEGERS} real4 real8"),
    "fortran_swaps": sized(f"{INTEGERS} real4 real8") + DEFAULT_INTEGER,
    "fortran_waits": sized(INTEGERS) + DEFAULT_INTEGER,
    "fortran_reductions": [
        row
        for operations, names in (
            (BITWISE, INTEGERS),
            (ORDERING, f"{INTEGERS} {REALS}"),
            (ARITHMETIC, f"{INTEGERS} {REALS} comp4 comp8"),
        )
        for operation in operations
        for row in sized(names, OP=operation)
    ],
}

# Macros of the C headers, less their SHMEM_.
CONSTANTS = {
    "standard": """MAJOR_VERSION MINOR_VERSION MAX_NAME_LEN VENDOR_STRING
        CMP_EQ CMP_NE CMP_GT CMP_GE CMP_LT CMP_LE
        SYNC_VALUE SYNC_SIZE BARRIER_SYNC_SIZE BCAST_SYNC_SIZE COLLECT_SYNC_SIZE ALLTOALL_SYNC_SIZE
        ALLTOALLS_SYNC_SIZE REDUCE_SYNC_SIZE REDUCE_MIN_WRKDATA_SIZE""".split(),
    "c_routines": """THREAD_SINGLE THREAD_FUNNELED THREAD_SERIALIZED THREAD_MULTIPLE
        SIGNAL_SET SIGNAL_ADD TEAM_INVALID TEAM_WORLD TEAM_SHARED TEAM_NUM_CONTEXTS""".split(),
}

# The C routines that the module offers as they are, for what the Fortran interface lacks. Not among
# them: shmem_signal_set and shmem_signal_add, which in Fortran are the names of the constants.
C_ROUTINES = [
    *"""shmem_init_thread shmem_query_thread
    shmem_malloc shmem_calloc shmem_align shmem_realloc shmem_free
    shmem_team_my_pe shmem_team_n_pes shmem_team_translate_pe shmem_team_get_config shmem_team_ptr
    shmem_team_split_strided shmem_team_split_2d shmem_team_destroy shmem_team_sync shmem_sync_all
    shmem_broadcastmem shmem_collectmem shmem_fcollectmem shmem_alltoallmem
    shmem_putmem_signal shmem_putmem_signal_nbi
    shmem_signal_fetch shmem_signal_wait_until""".split(),
    *(
        f"shmem_{name}_{operation}_reduce"
        for operations, names in (
            (BITWISE, "int32 int64"),
            (ORDERING, "int32 int64 float double"),
            (ARITHMETIC, "int32 int64 float double complexf complexd"),
        )
        for operation in operations
        for name in names.split()
    ),
]
