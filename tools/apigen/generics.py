"""The header of type-generic names: C11 selections, C++ overloads, and tolerant spellings."""

import re
from dataclasses import dataclass, replace

from tables import INTEGERS, TYPES
from template import Routine

TYPED_NAME = re.compile(rf"shmemx?_(ctx_)?({'|'.join(TYPES)})_(\w+)")
SIGNED = [name for name in INTEGERS.split() if not name.startswith("u")]

# The old generics take every type that their successors do, as other libraries' have.
OLD_VERBS = {
    **{verb: f"atomic_{verb}" for verb in ("fetch", "set", "swap", "add", "inc")},
    "cswap": "atomic_compare_swap",
    "fadd": "atomic_fetch_add",
    "finc": "atomic_fetch_inc",
}

# Names that stand for routines with different numbers of arguments.
BY_COUNT = {
    "shmem_sync": ("shmem_team_sync", "shmem_sync"),
    "shmem_signal_add": ("shmem_signal_add", "shmem_ctx_signal_add"),
    "shmem_signal_set": ("shmem_signal_set", "shmem_ctx_signal_set"),
}


@dataclass(frozen=True)
class Typed:
    routine: Routine
    has_context: bool
    type_name: str
    verb: str


def typed_routines(routines: list[Routine]) -> list[Typed]:
    matches = ((routine, TYPED_NAME.fullmatch(routine.name)) for routine in routines)
    return [Typed(routine, bool(m[1]), m[2], m[3]) for routine, m in matches if m]


def takes_ivars(routine: Routine) -> bool:
    return routine.arguments[0] in ("ivar", "ivars") or routine.name in (
        "shmem_signal_wait_until",
        "shmem_signal_fetch",
    )


def _forward(routine: Routine, head: str, target: str, arguments: list[str]) -> str:
    extension = "ISOHEAP_EXTENSION " if "_Complex" in head else ""
    give = "" if routine.result == "void " else "return "
    return f"{extension}{head}\n{{\n    {give}({target})({', '.join(arguments)});\n}}\n"


def _signed_twin(unsigned: Typed, name: str) -> tuple[Typed, str]:
    """A bitwise routine for a signed type that the standard leaves out, over the unsigned one."""
    model = unsigned.routine
    theirs, ours = TYPES[unsigned.type_name][0], TYPES[name][0]
    routine = Routine(
        model.result.replace(theirs, ours),
        model.name.replace(f"_{unsigned.type_name}_", f"_{name}_"),
        tuple(parameter.replace(theirs, ours) for parameter in model.parameters),
    )
    arguments = []
    for parameter, argument in zip(model.parameters, model.arguments):
        cast = "ISOHEAP_CAST" if "*" in parameter else "ISOHEAP_CONVERT"
        wanted = parameter.removesuffix(argument).strip()
        arguments.append(f"{cast}({wanted}, {argument})" if theirs in parameter else argument)
    call = f"({model.name})({', '.join(arguments)})"
    if model.result != "void ":
        call = "return " + (f"ISOHEAP_CONVERT({ours}, {call})" if theirs in model.result else call)
    text = f"static inline {routine.head(routine.name)}\n{{\n    {call};\n}}\n"
    return replace(unsigned, routine=routine, type_name=name), text


def _signed_twins(typed: list[Typed]) -> list[tuple[Typed, str]]:
    return [
        _signed_twin(unsigned, name)
        for unsigned in typed
        for name in SIGNED
        if re.search("(^|_)(and|or|xor)(_|$)", unsigned.verb)
        and unsigned.type_name == "u" + name.replace("schar", "char")
    ]


def _by_verb(typed: list[Typed]) -> dict[tuple[str, bool], dict[str, Typed]]:
    """For each verb, with and without a context, one routine for each distinct type."""
    families: dict[tuple[str, bool], dict[str, Typed]] = {}
    for each in typed:
        if each.verb != "wait" and not each.verb.endswith("_to_all"):
            family = families.setdefault((each.verb, each.has_context), {})
            family.setdefault(TYPES[each.type_name][1], each)
    return families


def _families(typed: list[Typed]) -> dict[tuple[str, bool], list[Typed]]:
    """The same with the old generics."""
    families = _by_verb(typed)
    for old, current in OLD_VERBS.items():
        for base, each in families[current, False].items():
            families[old, False].setdefault(base, replace(each, verb=old))
    return {key: list(family.values()) for key, family in families.items()}


def _selection(macro: str, family: list[Typed]) -> str:
    """Selects by what the first pointer points to, which drops const and volatile."""
    model = family[0].routine
    position = next(i for i, parameter in enumerate(model.parameters) if "*" in parameter)
    leading = model.arguments[: position + 1]
    pointer = leading[-1]
    choices = ", \\\n".join(
        f"        {TYPES[each.type_name][0]}: {each.routine.name}" for each in family
    )
    passed = [*leading[:-1], f"ISOHEAP_UNQUALIFIED({pointer})" if takes_ivars(model) else pointer]
    return (
        f"#define {macro}({', '.join(leading)}, ...) \\\n    _Generic(*({pointer}), \\\n{choices})"
        f"({', '.join(passed)}, __VA_ARGS__)\n"
    )


def _by_count(name: str, targets: dict[int, str]) -> str:
    """A wrong count picks the shortest form, so the compiler's message is about the arguments."""
    picks = ", ".join(targets.get(count, targets[min(targets)]) for count in range(9, -1, -1))
    return f"#define {name}(...) ISOHEAP_TENTH(__VA_ARGS__, {picks})(__VA_ARGS__)\n"


def _c11(families: dict[tuple[str, bool], list[Typed]], by_name: dict[str, Routine]) -> str:
    text = ""
    for (verb, has_context), family in families.items():
        if has_context:
            continue
        if (verb, True) not in families:
            text += _selection(f"shmem_{verb}", family)
            continue
        count = len(family[0].routine.parameters)
        plain, with_context = f"ISOHEAP_{verb.upper()}", f"ISOHEAP_CTX_{verb.upper()}"
        text += _selection(plain, family) + _selection(with_context, families[verb, True])
        text += _by_count(f"shmem_{verb}", {count: plain, count + 1: with_context})
    for name, targets in BY_COUNT.items():
        text += _by_count(name, {len(by_name[target].parameters): target for target in targets})
    return text


def _overload(name: str, routine: Routine) -> str:
    arguments = routine.arguments
    shown = routine
    if takes_ivars(routine):
        plain = routine.parameters[0].removesuffix(arguments[0])
        arguments[0] = f"const_cast<{plain}>({arguments[0]})"
        shown = replace(
            routine, parameters=("volatile " + routine.parameters[0], *routine.parameters[1:])
        )
    return _forward(routine, f"static inline {shown.head(name)}", routine.name, arguments)


def _cxx(families: dict[tuple[str, bool], list[Typed]], by_name: dict[str, Routine]) -> str:
    overloads = [(f"shmem_{e.verb}", e.routine) for family in families.values() for e in family]
    for name, targets in BY_COUNT.items():
        overloads += [(name, by_name[target]) for target in targets if target != name]
    return "".join(_overload(name, routine) for name, routine in overloads)


def volatile_names(routines: list[Routine]) -> list[str]:
    return [r.name for r in routines if takes_ivars(r) and r.name != "shmem_wait_until"]


def _volatile_macros(routines: list[Routine]) -> str:
    text = ""
    strippers: dict[str, str] = {}
    for routine in routines:
        if routine.name not in volatile_names([routine]):
            continue
        pointer = routine.parameters[0].removesuffix(routine.arguments[0])
        stripper = strippers.setdefault(pointer, "isoheap_" + re.sub(r"\W+", "_", pointer) + "ivar")
        rest, passed = (", ...", ", __VA_ARGS__") if len(routine.parameters) > 1 else ("", "")
        text += f"#define {routine.name}(ivar{rest}) {routine.name}({stripper}(ivar){passed})\n"
    functions = "".join(
        f"static inline {pointer}{stripper}(volatile {pointer}ivar)\n{{\n"
        f"    return ISOHEAP_CAST({pointer}, ISOHEAP_CAST(uintptr_t, ivar));\n}}\n"
        for pointer, stripper in strippers.items()
    )
    return functions + text


def extensions(routines: list[Routine]) -> str:
    """The generic names of the non-blocking collectives."""
    typed = typed_routines(routines)
    twins = _signed_twins(typed)
    families = _by_verb(typed + [twin for twin, _ in twins])
    sync = next(routine for routine in routines if routine.name == "shmemx_team_sync_nb")
    overloads = _overload("shmemx_sync_nb", sync)
    selections = f"#define shmemx_sync_nb {sync.name}\n"
    for (verb, _), family in families.items():
        overloads += "".join(_overload(f"shmemx_{verb}", each.routine) for each in family.values())
        selections += _selection(f"shmemx_{verb}", list(family.values()))
    return f"""
{"".join(text for _, text in twins)}
#if defined(__cplusplus)
extern "C++" {{
{overloads}}}
#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L
{selections}#endif
"""


def header(routines: list[Routine]) -> str:
    typed = typed_routines(routines)
    twins = _signed_twins(typed)
    families = _families(typed + [twin for twin, _ in twins])
    by_name = {routine.name: routine for routine in routines}
    twin_definitions = "".join(text for _, text in twins)
    return f"""#ifdef __cplusplus
#define ISOHEAP_CONVERT(type, value) static_cast<type>(value)
#else
#define ISOHEAP_CONVERT(type, value) ((type)(value))
#endif

/* Bitwise routines for the signed types that the standard leaves out. */
{twin_definitions}
#if defined(__cplusplus)

extern "C++" {{
{_cxx(families, by_name)}}}

#elif defined(__STDC_VERSION__) && __STDC_VERSION__ >= 201112L

#define ISOHEAP_TENTH(a, b, c, d, e, f, g, h, i, pick, ...) pick
#define ISOHEAP_UNQUALIFIED(pointer) ((void *)(uintptr_t)(pointer))
{_c11(families, by_name)}
#else

long shmem_swap(long *dest, long value, int pe);

#define ISOHEAP_PLAIN_WAIT_UNTIL
#define shmem_wait_until(ivar, ...) shmem_wait_until(isoheap_long_ivar(ivar), __VA_ARGS__)

#endif

/* Before OpenSHMEM 1.4 the waits took pointers to volatile, and programs still pass them. These
 * macros accept that, while the functions keep the standard's types. <pshmem.h> removes them. */
{_volatile_macros(routines)}"""
