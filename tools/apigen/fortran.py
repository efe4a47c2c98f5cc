"""Makes the Fortran bindings' symbols, and the shmem module's interfaces, from their templates.

A template defines a routine in C, under its Fortran name, with every argument by reference. The
parameters' C types say what they are in Fortran.
"""

import re
import textwrap
from dataclasses import dataclass
from enum import Enum

from fortran_tables import C_ROUTINES, CONSTANTS
from template import DEFINITION, Routine, find_routines

FORTRAN_TYPES = {
    "int": "integer(c_int)",
    "long": "integer(c_long)",
    "size_t": "integer(c_size_t)",
    "intptr_t": "integer(c_intptr_t)",
    "int32_t": "integer(c_int32_t)",
    "int64_t": "integer(c_int64_t)",
    "uint64_t": "integer(c_int64_t)",
    "float": "real(c_float)",
    "double": "real(c_double)",
    "iso_quad": "real(real128)",
    "float _Complex": "complex(c_float_complex)",
    "double _Complex": "complex(c_double_complex)",
    "iso_logical": "logical(4)",
    "char": "character(len=*)",
    "void": "type(*)",
    "void *": "type(c_ptr)",
    "shmem_team_t": "integer(shmem_team_kind)",
    "shmem_team_config_t": "type(shmem_team_config_t)",
}

BUFFERS = {"dest", "source"}  # arrays, in a routine that has one of the COUNTS
COUNTS = {"nelems", "nreduce"}
WORK_ARRAYS = {"pSync", "pWrk"}
# The library or another PE may use these after the call has returned, so the optimiser is told.
TARGETS = {*BUFFERS, "ivar", "lock", "sig_addr"}
HIDDEN_LENGTH = "size_t length"  # of a CHARACTER argument; the compiler appends it
NONBLOCKING_GET = re.compile(r"_get\w*_nbi$")

# Only by passing a descriptor can an interface check a buffer's type and yet take any rank. Such
# routines have a second name with this suffix, which the module hides by renaming. BIND(C) would
# do that too, but given a component, as in a%x, gfortran 12 then passes the wrong elements, or
# moves the allocatable array a.
DESCRIPTOR_SUFFIX = "_desc"


class Passing(Enum):
    """How an interface takes a typed buffer."""

    DESCRIPTOR = "checked"
    ADDRESS = "unchecked"
    ARRAY = "c_routines"  # of its type, which rules out a scalar


@dataclass(frozen=True)
class Argument:
    name: str
    c_type: str  # of the object, if it is passed by reference
    by_reference: bool
    const: bool
    is_buffer: bool
    is_filled_later: bool  # a non-blocking get's dest

    @property
    def is_typed_buffer(self) -> bool:
        return self.is_buffer and self.c_type != "void"

    @property
    def has_descriptor(self) -> bool:
        return self.is_typed_buffer or self.is_filled_later


def arguments_of(routine: Routine) -> list[Argument]:
    arguments = []
    for parameter, name in zip(routine.parameters, routine.arguments):
        if parameter in ("void", HIDDEN_LENGTH):
            continue
        c_type = parameter.removeprefix("const ").removesuffix(name).strip()
        by_reference = c_type.endswith("*") and name != "ptr"  # a heap block's address is a value
        arguments.append(
            Argument(
                name,
                c_type.removesuffix(" *") if by_reference else c_type,
                by_reference,
                const=parameter.startswith("const "),
                is_buffer=name in BUFFERS and not COUNTS.isdisjoint(routine.arguments),
                is_filled_later=name == "dest" and bool(NONBLOCKING_GET.search(routine.name)),
            )
        )
    return arguments


def takes_descriptors(routine: Routine) -> bool:
    return any(argument.has_descriptor for argument in arguments_of(routine))


def call(routine: Routine, described: dict[str, str]) -> str:
    """A non-blocking routine blocks if its local buffer may be a temporary of the compiler's.

    Only symmetric memory is surely none. A descriptor does not tell: a dummy argument looks like
    any variable, though its caller may have passed a copy.
    """
    passed = {name: described.get(name, name) for name in routine.arguments if name != "void"}
    arguments = ", ".join(passed.values())
    direct = f"do_{routine.name}({arguments})"
    is_get = bool(NONBLOCKING_GET.search(routine.name))
    if not routine.name.endswith("_nbi"):
        return direct
    blocking = f"do_{routine.name.removesuffix('_nbi')}({arguments})"
    return f"iso_is_lasting({passed['dest' if is_get else 'source']}) ? {direct} : {blocking}"


def entry_point(routine: Routine, number: int, with_descriptors: bool) -> str:
    """The pshmem_ twin, with the public symbol as a weak alias, as for C."""
    symbol = routine.name + (DESCRIPTOR_SUFFIX if with_descriptors else "") + "_"
    buffers = [a for a in arguments_of(routine) if with_descriptors and a.has_descriptor]
    described = {a.name: f"{a.name}_buffer" for a in buffers}
    parameters = tuple(
        f"const struct iso_descriptor *{name}" if name in described else parameter
        for parameter, name in zip(routine.parameters, routine.arguments)
    )
    head = Routine(routine.result, routine.name, parameters).head(f"p{symbol}")
    returns = "" if routine.result == "void " else "return "
    assert not (returns and buffers), "the buffers would stay open"
    statements = [
        f"ISO_ENTER({number})",
        *(f"void *{described[a.name]} = iso_buffer_open({a.name})" for a in buffers),
        returns + call(routine, described),
        *(
            f"iso_buffer_close({a.name}, {described[a.name]}, {'false' if a.const else 'true'})"
            for a in buffers
        ),
    ]
    body = "".join(f"    {statement};\n" for statement in statements)
    return (
        f"ISOHEAP_EXPORT {head};\n"
        f"ISOHEAP_EXPORT extern __typeof__(p{symbol}) {symbol} "
        f'__attribute__((weak, alias("p{symbol}")));\n'
        f"{head}\n{{\n{body}}}\n"
    )


def define_routines(source: str, numbers: dict[str, int]) -> str:
    """Turns each "API" function into a static one, and appends the entry points that call it."""
    bodies = DEFINITION.sub(r"static inline \1do_\2(\3)\n{\n", source)
    return bodies + "".join(
        "\n" + entry_point(routine, numbers[routine.name], with_descriptors)
        for routine in find_routines(source)
        for with_descriptors in ([False, True] if takes_descriptors(routine) else [False])
    )


def declarations(argument: Argument, passing: Passing) -> list[str]:
    if argument.c_type == "iso_fortran_body":
        return ["interface", f"  subroutine {argument.name}(i)", "    integer, intent(in) :: i",
                "  end subroutine", "end interface"]
    if not argument.by_reference:
        return [f"{FORTRAN_TYPES[argument.c_type]}, value :: {argument.name}"]
    checked = argument.is_typed_buffer and passing != Passing.ADDRESS
    untyped = argument.c_type == "void" or (argument.is_buffer and not checked)
    words = [FORTRAN_TYPES["void" if untyped else argument.c_type]]
    described = argument.has_descriptor and passing == Passing.DESCRIPTOR
    if described:
        words.append("dimension(..)")
    elif untyped or argument.is_buffer or argument.name in WORK_ARRAYS:
        words.append("dimension(*)")
    if argument.name in TARGETS:
        words.append("target")
    if argument.c_type == "shmem_team_config_t" and argument.const:
        words.append("optional")
    words.append("intent(in)" if argument.const else "intent(inout)")
    lines = [f"{', '.join(words)} :: {argument.name}"]
    if untyped and not described:
        lines.append(f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {argument.name}")
    return lines


def interface(routine: Routine, passing: Passing) -> str:
    arguments = arguments_of(routine)
    kind = "subroutine" if routine.result == "void " else "function"
    described = passing == Passing.DESCRIPTOR and takes_descriptors(routine)
    name = routine.name + (DESCRIPTOR_SUFFIX if described else "")
    head = f"{kind} {name}({', '.join(argument.name for argument in arguments)})"
    if passing == Passing.ARRAY:  # C's non-blocking routines would keep the address of a temporary
        head += f' bind(c,name="{routine.name.removesuffix("_nbi")}")'
    body = ["import"]
    body += [line for argument in arguments for line in declarations(argument, passing)]
    if kind == "function":
        body.append(f"{FORTRAN_TYPES[routine.result.strip()]} :: {routine.name}")
    lines = [" &\n        ".join(textwrap.wrap(head, 88)), *(f"  {line}" for line in body)]
    return "".join(f"    {line}\n" for line in [*lines, f"end {kind}"])


def constants(group: str, headers: str) -> list[tuple[str, str, str]]:
    """The Fortran type, name and value of each macro in a group, as the C headers define it."""
    macros = dict(re.findall(r"^#define (\w+) (.+)$", headers, re.M))
    found = []
    for name in (f"SHMEM_{short}" for short in CONSTANTS[group]):
        value = macros[name]
        while (expanded := re.sub(r"\w+", lambda w: macros.get(w[0], w[0]), value)) != value:
            value = expanded
        if handle := re.fullmatch(r"ISOHEAP_CAST\(shmem_team_t, (\d+)\)", value):
            found.append((FORTRAN_TYPES["shmem_team_t"], name, handle[1]))
        elif value.startswith('"'):
            found.append(("character(len=SHMEM_MAX_NAME_LEN)", name, value.replace('" "', "")))
        else:
            is_mask = name == "SHMEM_TEAM_NUM_CONTEXTS"
            found.append((FORTRAN_TYPES["long"] if is_mask else "integer", name, value.rstrip("L")))
    return found


def fill(text: str, headers: str, c_routines: list[Routine], routines: list[Routine]) -> str:
    """Replaces the lines "!@ constants GROUP", "!@ interfaces PASSING" and "!@ renames MODULE"."""

    def replace(line: re.Match[str]) -> str:
        indent, what, group = line.groups()
        if what == "constants":  # in two statements, to stay within fixed form's 72 columns
            return "".join(
                f"{indent}{fortran_type} {name}\n{indent}parameter ({name} = {value})\n"
                for fortran_type, name, value in constants(group, headers)
            )
        if what == "renames":
            return "".join(
                f"{indent}use {group}, {routine.name} => {routine.name}{DESCRIPTOR_SUFFIX}\n"
                for routine in routines
                if takes_descriptors(routine)
            )
        passing = Passing(group)
        by_name = {routine.name: routine for routine in c_routines}
        chosen = [by_name[name] for name in C_ROUTINES] if passing == Passing.ARRAY else routines
        return "\n".join(interface(routine, passing) for routine in chosen)

    return re.sub(r"^( *)!@ (\w+) (\w+)\n", replace, text, flags=re.M)
