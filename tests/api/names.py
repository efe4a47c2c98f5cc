"""The standard's API, as tests/support/openshmem-1.6-api.tsv lists it."""

import csv
from pathlib import Path

with open(Path(__file__).parent.parent / "support" / "openshmem-1.6-api.tsv") as table:
    _ROWS = list(csv.DictReader(table, delimiter="\t"))

FUNCTIONS = {row["name"]: row["signature"] for row in _ROWS if row["kind"] == "function"}
GENERICS, CONSTANTS, TYPES = (
    [row["name"] for row in _ROWS if row["kind"] == kind]
    for kind in ("generic", "constant", "type")
)

# Dropped from the standard after 1.4, but old programs still call them.
CACHE_ROUTINES = {
    "shmem_clear_cache_inv": "void (void)",
    "shmem_set_cache_inv": "void (void)",
    "shmem_udcflush": "void (void)",
    "shmem_clear_cache_line_inv": "void (void *)",
    "shmem_set_cache_line_inv": "void (void *)",
    "shmem_udcflush_line": "void (void *)",
}
