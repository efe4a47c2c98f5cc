! Through the module, local buffers whose elements are not adjacent. What lies between them must stay.
program sections
  use checks
  use shmem
  implicit none
  type pair
    integer :: a, b
  end type
  integer, parameter :: n = 6
  integer, save :: source(n), inbox(n)
  integer :: from_left(n), from_right(n), i

  call start()
  source = [(10 * me + i, i = 1, n)]
  from_left = source + 10 * (left - me)
  from_right = source + 10 * (right - me)
  call shmem_barrier_all()
  call components()
  call allocatable_components()
  call pointers()
  call ranks()
  call other_types()
  call shmem_finalize()
  if (me == 0) print "(a)", "verified"
contains
  subroutine components()
    type(pair) :: r(n)
    r = pair(-1, -2)
    call shmem_integer_get(r%a, source, n, right)
    call expect(all(r%a == from_right .and. r%b == -2), "a get into a component")
    call shmem_integer_get_nbi(r%b, source, n, left)
    call shmem_quiet()
    call expect(all(r%a == from_right .and. r%b == from_left), "an _nbi get into a component")
    r = pair(-1, -2)
    call shmem_integer_iget(r%b, source, 2, 1, 3, right)
    call expect(all(r(::2)%b == from_right(:3)), "a strided get into a component")
    call expect(all(r%a == -1) .and. all(r(2::2)%b == -2), "a strided get skips")
    r%b = source
    call shmem_integer_put(inbox, r%b, n, right)
    call expect_inbox(from_left, "a put of a component")
    call shmem_integer_iput(inbox, r%b, 1, 2, 3, right)
    call expect_inbox([from_left(::2), 0, 0, 0], "a strided put of a component")
    call shmem_put32(inbox, r%b, n, right)
    call expect_inbox(from_left, "a sized put of a component")
  end subroutine

  subroutine allocatable_components()
    type(pair), allocatable :: r(:)
    allocate (r(n), source=pair(-1, -2))
    call shmem_integer_get(r%b, source, n, right)
    call expect(all(r%a == -1 .and. r%b == from_right), "a get into an allocatable's component")
    call shmem_get32_nbi(r%b, source, n, left)
    call shmem_quiet()
    call expect(all(r%a == -1 .and. r%b == from_left), "a sized _nbi get into the same")
  end subroutine

  subroutine pointers()
    type(pair), target :: r(n)
    integer, pointer :: p(:)
    r = pair(-1, -2)
    p => r%b
    call shmem_integer_get(p, source, n, right)
    call expect(all(r%a == -1 .and. r%b == from_right), "a get through a pointer")
    call through_pointer_dummy(p)
    call expect(all(r%a == -1 .and. r%b == from_left), "a get through a pointer dummy")
  end subroutine

  subroutine through_pointer_dummy(p)
    integer, pointer, intent(in) :: p(:)
    p = source
    call shmem_integer_put_nbi(inbox, p, n, right)
    call expect_inbox(from_left, "an _nbi put through a pointer dummy")
    call shmem_integer_get(p, source, n, left)
  end subroutine

  subroutine ranks()
    integer :: m(4, 5), want(4, 5)
    m = -1
    want = -1
    want(4:1:-2, 2:4) = reshape(from_right, [2, 3])
    call shmem_integer_get(m(4:1:-2, 2:4), source, n, right)
    call shmem_integer_get(m(::2, 3:2), source, 0, right)
    call expect(all(m == want), "a get into a reversed section of rank 2")
    m(:3, :2) = reshape(source, [3, 2])
    call shmem_integer_put_nbi(inbox, m(:3, :2), n, right)
    call expect_inbox(from_left, "an _nbi put of a block")
    call shmem_integer_put(inbox, transpose(m(:3, :2)), n, right)
    call expect_inbox(from_left([1, 4, 2, 5, 3, 6]), "a put of a transpose")
  end subroutine

  subroutine other_types()
    real, save :: reals(n)
    logical, save :: truths(2) = .true.
    character(len=4), save :: letters = "abcd"
    complex :: z(n)
    logical :: flags(4)
    character(len=4) :: words(2)
    z = cmplx(source, -1)
    call shmem_real_put(reals, z%re, n, right)
    call shmem_barrier_all()
    call expect(all(nint(reals) == from_left), "a put of real parts")
    flags = .false.
    call shmem_logical_get(flags(2::2), truths, 2, right)
    call expect(all(flags .eqv. [.false., .true., .false., .true.]), "a get of logicals")
    words = "----"
    call shmem_character_get(words(:)(2:3), letters, 4, right)
    call expect(all(words == ["-ab-", "-cd-"]), "a get into substrings")
  end subroutine

  subroutine expect_inbox(want, what)
    integer, intent(in) :: want(n)
    character(len=*), intent(in) :: what
    call shmem_barrier_all()
    call expect(all(inbox == want), what)
    inbox = 0
    call shmem_barrier_all()
  end subroutine
end program
