"""Writes a routine for calls.h around each function of a family, and around each generic once for
every type. The text is both C and C++. Functions of no family are left to singles.c."""

import re

from api.names import FUNCTIONS, GENERICS

INTEGERS = {
    "char": "char",
    "schar": "signed char",
    "longlong": "long long",
    "ulonglong": "unsigned long long",
    **{name: name for name in ("short", "int", "long")},
    **{f"u{name}": f"unsigned {name}" for name in ("char", "short", "int", "long")},
    **{f"{u}int{bits}": f"{u}int{bits}_t" for u in ("", "u") for bits in (8, 16, 32, 64)},
    **{name: f"{name}_t" for name in ("size", "ptrdiff")},
}
REALS = {"float": "float", "double": "double", "longdouble": "long double"}
COMPLEXES = {"complexf": "float _Complex", "complexd": "double _Complex"}
C_TYPES = {**INTEGERS, **REALS, **COMPLEXES}

OLD_ATOMICS = {
    "cswap": "compare_swap",
    "fadd": "fetch_add",
    "finc": "fetch_inc",
    **{name: name for name in ("add", "inc", "fetch", "set", "swap")},
}
ACTIVE_SET = "start log_stride size"

# A pattern for the name, less its type and context; the check; the operation; and the members of
# struct call that are its arguments. A leading context or team goes without saying. An argument
# named before "=" receives the result. A group in the pattern names the operation.
FAMILIES = [
    ("p", "put", "", "dest value pe"),
    ("put(?:_nbi)?", "put", "", "dest source count pe"),
    ("iput", "put", "", "dest source dst sst count pe"),
    ("ibput", "put", "", "dest source dst sst block count pe"),
    ("put_signal(?:_nbi)?", "put", "", "dest source count signal signal_value signal_op pe"),
    ("g", "get", "", "dest = source pe"),
    ("get(?:_nbi)?", "get", "", "dest source count pe"),
    ("iget", "get", "", "dest source dst sst count pe"),
    ("ibget", "get", "", "dest source dst sst block count pe"),
    ("atomic_(fetch)", "atomic", "", "fetch = dest pe"),
    ("atomic_(fetch)_nbi", "atomic", "", "fetch dest pe"),
    ("atomic_(inc)", "atomic", "", "dest pe"),
    ("atomic_fetch_(inc)", "atomic", "", "fetch = dest pe"),
    ("atomic_fetch_(inc)_nbi", "atomic", "", "fetch dest pe"),
    ("(?:atomic|signal)_(set|add|and|or|xor)", "atomic", "", "dest value pe"),
    ("atomic_fetch_(add|and|or|xor)", "atomic", "", "fetch = dest value pe"),
    ("atomic_fetch_(add|and|or|xor)_nbi", "atomic", "", "fetch dest value pe"),
    ("atomic_swap", "atomic", "set", "fetch = dest value pe"),
    ("atomic_swap_nbi", "atomic", "set", "fetch dest value pe"),
    ("atomic_(compare_swap)", "atomic", "", "fetch = dest cond value pe"),
    ("atomic_(compare_swap)_nbi", "atomic", "", "fetch dest cond value pe"),
    ("wait", "wait", "", "dest value"),
    ("wait_until", "wait", "", "dest cmp value"),
    ("wait_until_(all)(?:_vector)?", "wait", "", "dest count status cmp value"),
    ("wait_until_(any)(?:_vector)?", "wait", "", "answer = dest count status cmp value"),
    ("wait_until_(some)(?:_vector)?", "wait", "", "answer = dest count indices status cmp value"),
    ("test", "test", "", "answer = dest cmp value"),
    ("test_(all|any)(?:_vector)?", "test", "", "answer = dest count status cmp value"),
    ("test_(some)(?:_vector)?", "test", "", "answer = dest count indices status cmp value"),
    ("broadcast", "broadcast", "", "answer = dest source count root"),
    ("(f?collect)", "collect", "", "answer = dest source count"),
    ("alltoall", "alltoall", "", "answer = dest source count"),
    ("alltoalls", "alltoall", "", "answer = dest source dst sst count"),
    ("([a-z]+)_reduce", "reduce", "", "answer = dest source count"),
    ("sum_(inscan|exscan)", "reduce", "", "answer = dest source count"),
    ("([a-z]+)_to_all", "reduce", "", f"dest source count {ACTIVE_SET} work sync"),
    ("(?:team_)?sync", "sync", "", "answer ="),
    ("barrier", "sync", "", ""),
]

# The members that a check must know about, because only some of its routines have them.
TRAITS = "ctx team count dst block signal fetch cmp answer".split()


def _parse(name):
    """Splits a name into its stem and its type, which is a type's name or a size in bytes."""
    stem = re.sub("^shmem_(ctx_)?", "", name)
    first, _, rest = stem.partition("_")
    if first in C_TYPES:
        return rest, first
    if sized := re.fullmatch(r"([a-z]+?)(\d+|mem)(_.*)?", stem):
        return sized[1] + (sized[3] or ""), 1 if sized[2] == "mem" else int(sized[2]) // 8
    return stem, {"wait": "long", "sign": "uint64"}.get(stem[:4], 1)


def _describe(element):
    if isinstance(element, int):
        return f"{{RAW, {element}}}"
    c_type = C_TYPES[element]
    kind = "REAL" if element in REALS else "COMPLEX" if element in COMPLEXES else None
    return f"{{{kind or f'INTEGER_KIND({c_type})'}, sizeof({c_type})}}"


def _argument(member, c_type):
    if member in ("value", "cond") and not c_type.endswith("*"):
        return f"*({c_type} *)c->{member}"
    return f"({c_type})c->{member}"


def _routine(name, callee):
    """The statement that calls `callee` as if it were that function, and the fields of its table
    entry; or None if the function has no family."""
    stem, element = _parse(name)
    stem = f"atomic_{OLD_ATOMICS[stem]}" if stem in OLD_ATOMICS else stem
    for pattern, check, operation, members in FAMILIES:
        if match := re.fullmatch(pattern, stem):
            break
    else:
        return None
    returned, parameters = re.fullmatch(r"(.*?) ?\((.*)\)", FUNCTIONS[name]).groups()
    parameters = parameters.split(", ")
    result, _, members = (part.strip() for part in members.rpartition("="))
    members = members.split()
    if parameters[0] in ("shmem_ctx_t", "shmem_team_t"):
        members.insert(0, parameters[0].split("_")[1])
    if returned == "void" and len(members) < len(parameters):
        result, members = "", members + f"{ACTIVE_SET} sync".split()

    arguments = (_argument(*pair) for pair in zip(members, parameters, strict=True))
    call = f"{callee}({', '.join(arguments)})"
    if result == "answer":
        call = f"c->answer = (size_t){call}"
    elif result:
        call = f"*({returned} *)c->{result} = {call}"
    traits = [f"HAS_{trait.upper()}" for trait in TRAITS if trait in [*members, result]]
    traits += ["HAS_VECTOR"] * stem.endswith("_vector") + ["IS_NBI"] * stem.endswith("_nbi")
    operation = (match[1] if match.groups() else operation or "none").upper()
    return call, f"check_{check}, OP_{operation}, {' | '.join(traits) or 0}, {_describe(element)}"


def _generic_of(name):
    stem, element = _parse(name)
    generic = "shmem_sync" if name == "shmem_team_sync" else f"shmem_{stem}"
    sized = isinstance(element, int) and generic != "shmem_sync"
    return generic if generic in GENERICS and not sized else None


def generate():
    """Returns the source, and the name that each of its routines calls, with "generic" or not."""
    bodies, entries, called = [], [], []
    for name in FUNCTIONS:
        # Parentheses reach the function where a generic has the same name.
        callees = [(name, f"({name})" if name in GENERICS else name, "function")]
        if generic := _generic_of(name):
            callees.append((generic, generic, "generic"))
        for label, callee, kind in callees:
            if routine := _routine(name, callee):
                call, fields = routine
                wrapper = f"call_{len(called)}"
                bodies.append(f"static void {wrapper}(struct call *c) {{ {call}; }}")
                entries.append(f'{{"{kind} {label} as {name}", {wrapper}, {fields}}},')
                called.append((label, kind))
    lines = ['#include "calls.h"', *bodies, "const struct routine routines[] = {", *entries, "};"]
    return "\n".join([*lines, f"const size_t routine_count = {len(called)};\n"]), called
