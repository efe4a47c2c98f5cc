"""Writes a program that checks each routine of the typed and sized families.

The routines come from routines.txt, the standard's list, and what each must do from its name alone.
Whole arrays are compared, so a routine that moves too much fails like one that moves too little.
"""

import re
from pathlib import Path

ROUTINES = (Path(__file__).parent / "routines.txt").read_text().split()

# A Fortran type, and a value of it made from the integer k, which uses all of its width.
INT4 = ("integer(4)", "k * 65537")
INT8 = ("integer(8)", "k * 4294967297_8")
REAL4 = ("real(4)", "k + 0.5")
REAL8 = ("real(8)", "k + 2d0**(-30)")
COMP4 = ("complex(4)", "cmplx(k, -k - 1)")
COMP8 = ("complex(8)", "cmplx(k, -k - 1, 8)")
TYPES = {
    "character": ("character", "achar(33 + modulo(k, 89))"),
    "logical": ("logical", "btest(k * k / 7, 0)"),
    "mem": ("integer(1)", "int(modulo(k, 127), 1)"),
    "real16": ("real(16)", "k + 2.0_16**(-90)"),
    **dict.fromkeys(["integer", "int4", "4", "32", ""], INT4),
    **dict.fromkeys(["int8", "8"], INT8),
    **dict.fromkeys(["real", "real4"], REAL4),
    **dict.fromkeys(["double", "real8"], REAL8),
    **dict.fromkeys(["complex", "comp4", "64"], COMP4),
    **dict.fromkeys(["comp8", "128"], COMP8),
}

# One-sided calls go to the right. `a` and `b` are symmetric; v(pe, i) and w(pe, i) fill them.
PUT = "call NAME(a(2), b(3), {}3, right)\n want({}) = w(left, [{}])"
GET = "call NAME(a(2), b(3), {}3, right)\n want({}) = w(right, [{}])"
DENSE, STRIDED = ("", "2:4", "3, 4, 5"), ("2, 3, ", "2:6:2", "3, 6, 9")
OLD = "call expect(SAME(got, v(right, 2)), 'NAME returns the old value')"
ONE_SIDED = {
    "put": PUT.format(*DENSE),
    "get": GET.format(*DENSE),
    "iput": PUT.format(*STRIDED),
    "iget": GET.format(*STRIDED),
    "add": "call NAME(a(2), b(3), right)\n want(2) = want(2) + w(left, 3)",
    "inc": "call NAME(a(2), right)\n want(2) = want(2) + 1",
    "fadd": f"got = NAME(a(2), b(3), right)\n {OLD}\n want(2) = want(2) + w(left, 3)",
    "finc": f"got = NAME(a(2), right)\n {OLD}\n want(2) = want(2) + 1",
    "fetch": f"got = NAME(a(2), right)\n {OLD}",
    "set": "call NAME(a(2), b(3), right)\n want(2) = w(left, 3)",
    "swap": f"got = NAME(a(2), b(3), right)\n {OLD}\n want(2) = w(left, 3)",
    "cswap": f"""got = NAME(a(2), b(1), b(4), right)
        {OLD}
        got = NAME(a(2), v(right, 2), b(3), right)
        {OLD}
        want(2) = w(left, 3)""",
}

# Each PE passes a value on only after it has waited for its own, so an early return spreads.
WAIT = """if (me == 0) call shmem_putmem(a(2), w(0, 3), storage_size(a) / 8, right)
    call NAME(a(2), {})
    got = a(2)
    if (me /= 0) call shmem_putmem(a(2), got, storage_size(a) / 8, right)
    call expect(SAME(got, w(0, 3)), 'NAME waits')
    want(2) = w(0, 3)"""
WAITS = {"wait": WAIT.format("v(me, 2)"), "wait_until": WAIT.format("SHMEM_CMP_GE, w(0, 3)")}

# The active set has `n` members, of which this PE is number `rank`.
SET = "first, shift, n"
COLLECTIVES = {
    "broadcast": f"""call NAME(a(2), b(3), 2, n - 1, {SET}, sync)
        if (rank /= n - 1) want(2:3) = w(member(n - 1), [3, 4])""",
    "fcollect": f"""call NAME(a(2), b(3), 2, {SET}, sync)
        want(2:2 * n + 1) = [(w(member(i), [3, 4]), i = 0, n - 1)]""",
    "collect": f"""call NAME(a(2), b(3), rank + 1, {SET}, sync)
        want(2:n * (n + 1) / 2 + 1) = [((w(member(i), 3 + j), j = 0, i), i = 0, n - 1)]""",
    "alltoall": f"""call NAME(a(2), b(3), 2, {SET}, sync)
        want(2:2 * n + 1) = [(w(member(i), 2 * rank + [3, 4]), i = 0, n - 1)]""",
    "alltoalls": f"""call NAME(a(2), b(3), 2, 3, 2, {SET}, sync)
        want(2:4 * n:2) = [(w(member(i), 6 * rank + [3, 6]), i = 0, n - 1)]""",
}
REDUCTION = f"""call NAME(a(2), b(3), 3, {SET}, work, sync)
    want(2:4) = w(first, [3, 4, 5])
    do i = 1, n - 1
      want(2:4) = {{}}
    end do"""
OPERATIONS = {"sum": "X + Y", "prod": "X * Y", "min": "min(X, Y)", "max": "max(X, Y)",
              "and": "iand(X, Y)", "or": "ior(X, Y)", "xor": "ieor(X, Y)"}
for operation, formula in OPERATIONS.items():
    step = formula.replace("X", "want(2:4)").replace("Y", "w(member(i), [3, 4, 5])")
    COLLECTIVES[f"{operation}_to_all"] = REDUCTION.format(step)

ON_TWO_SETS = """do shift = 0, 1
    first = shift * modulo(npes - 1, 2)
    n = (npes - 1 - first) / 2**shift + 1
    rank = (me - first) / 2**shift
    call shmem_barrier_all()
    if (modulo(me - first, 2**shift) /= 0) cycle
    a = v(me, all_of)
    want = a
    call shmem_barrier(first, shift, n, sync)
    {}
    call expect(all(SAME(a, want)), 'NAME')
  end do"""

# Products must be exact, whatever the order: small factors, and one that needs the whole width.
FACTORS = {"real(4)": "2.0**(-8)", "real(8)": "2d0**(-40)", "real(16)": "2.0_16**(-90)",
           "integer(8)": "2_8**40", "integer(4)": "2**16", "complex(4)": "1", "complex(8)": "1"}

SUBROUTINE = """
subroutine check_NAME()
  use checks
  {use}
  implicit none
  {include}
  integer, parameter :: length = 40
  integer :: i, j, first, shift, n, rank
  integer, parameter :: all_of(length) = [(i, i = 1, length)]
  integer, save :: sync(SHMEM_SYNC_SIZE) = SHMEM_SYNC_VALUE
  {type} :: a(length), b(length), work(SHMEM_REDUCE_MIN_WRKDATA_SIZE), want(length), got
  {storage}
  a = v(me, all_of)
  b = w(me, all_of)
  want = a
  call shmem_barrier_all()
  {body}
  call shmem_barrier_all()
  call expect(all(SAME(a, want)) .and. all(SAME(b, w(me, all_of))), 'NAME')
contains
  elemental {type} function v(pe, i)
    integer, intent(in) :: pe, i
    integer :: k
    k = 41 * pe + i
    v = {value}
  end function
  elemental {type} function w(pe, i)
    integer, intent(in) :: pe, i
    integer :: k
    k = {seed}
    w = {value}{extra}
  end function
  integer function member(i)
    integer, intent(in) :: i
    member = first + i * 2**shift
  end function
end subroutine
"""

VERBS = "|".join([*ONE_SIDED, *WAITS, *COLLECTIVES])
PATTERN = re.compile(rf"shmem_(?:([a-z]+\d*)_)??({VERBS})(\d+|mem|)(_nbi|)")
MEMBERS = [name for name in ROUTINES if PATTERN.fullmatch(name)]


def subroutine(name, use_module):
    prefix, verb, suffix, nbi = PATTERN.fullmatch(name).groups("")
    fortran_type, value = TYPES[prefix or suffix]
    body = {**ONE_SIDED, **WAITS}.get(verb) or ON_TWO_SETS.format(COLLECTIVES[verb])
    is_product = verb == "prod_to_all"
    # After one integer, a COMPLEX has no more alignment than Fortran promises.
    storage = "save a, b, work" if prefix == "character" else "common /NAME_data/ j, a, b, work"
    if not use_module and "got = NAME" in body:
        storage += f"\n  {fortran_type} NAME"
    text = SUBROUTINE.format(
        use="use shmem" if use_module else "",
        include="" if use_module else "include 'shmem.fh'",
        type=fortran_type,
        storage=storage,
        body=body + ("\n call shmem_quiet()" if nbi else ""),
        value="k" if is_product and "complex" not in fortran_type else value,
        seed="2 + modulo(pe + i, 3)" if is_product else "1000 + 41 * modulo(2 * pe + 3, 7) + i",
        extra=f" + merge({FACTORS[fortran_type]}, 0 * {FACTORS[fortran_type]}, pe == 0)"
        if is_product else "",
    )
    equals = ".eqv." if prefix == "logical" else "=="
    text = re.sub(r"SAME\((\w+), (\w+(?:\([^()]*\))?)\)", rf"(\1 {equals} \2)", text)
    return text.replace("NAME", name)


def program(use_module):
    calls = "".join(f"  call check_{name}()\n" for name in MEMBERS)
    return "".join(subroutine(name, use_module) for name in MEMBERS) + (
        f"\nprogram families\n  use checks\n  call start()\n{calls}"
        "  call shmem_finalize()\n  if (me == 0) print '(a)', 'verified'\nend program\n"
    )
