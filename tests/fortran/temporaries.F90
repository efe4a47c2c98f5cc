! A non-blocking routine is given what the compiler passes as a temporary. Built with the header, or
! with -DMODULE.
program temporaries
  use checks
  use, intrinsic :: iso_c_binding, only: c_int64_t, c_size_t
#ifdef MODULE
  use shmem
  implicit none
#else
  implicit none
#include "shmem.fh"
#endif
  integer, parameter :: most = 300000 ! enough for malloc to unmap a temporary
  integer, save :: source(most), inbox(most)
  integer, allocatable :: local(:)
  integer :: i

  call start()
  source = [(i + me, i = 1, most)]
  allocate (local(2 * most))
  call shmem_barrier_all()
  do i = 1, 3
    call gets(most / 100**(i - 1))
    call puts(most / 100**(i - 1))
  end do
  call shmem_finalize()
  if (me == 0) print "(a)", "verified"
contains
  subroutine gets(n)
    integer, intent(in) :: n
    local = 0
    call shmem_getmem_nbi(local(2), source, 4 * n, right)
    call shmem_quiet()
    call expect(all(local(2:n + 1) == source(:n) - me + right), "a get from an element on")
    local = 0
    call get_explicit_shape(local(1:2 * n:2), n)
    call get_contiguous(local(2:2 * n:2))
    call shmem_quiet()
    call expect(all(local(1:2 * n:2) == source(:n) - me + right), "a get into a caller's copy")
    call expect(all(local(2:2 * n:2) == source(:n) - me + left), "a get into a contiguous dummy")
    local = 0
    call shmem_get32_nbi(local(1:2 * n:2), source, n, right)
    call shmem_integer_get_nbi(local(2:2 * n:2), source, n, left)
    call shmem_quiet()
    call expect(all(local(1:2 * n:2) == source(:n) - me + right), "a sized get into a section")
    call expect(all(local(2:2 * n:2) == source(:n) - me + left), "a typed get into a section")
  end subroutine

  subroutine get_explicit_shape(x, n)
    integer, intent(in) :: n
    integer, intent(inout) :: x(n)
    call shmem_get32_nbi(x, source, n, right)
  end subroutine

  subroutine get_contiguous(x)
    integer, contiguous, intent(inout) :: x(:)
    call shmem_integer_get_nbi(x, source, size(x), left)
  end subroutine

  subroutine puts(n)
    integer, intent(in) :: n
#ifdef MODULE
    integer(c_int64_t), save :: signal
    call shmem_putmem_signal_nbi(inbox, source(:n) + 1, 4_c_size_t * n, signal, 1_c_int64_t, &
                                 SHMEM_SIGNAL_SET, right)
    call expect_arrival(n, 1, "a put with a signal of an expression")
#endif
    call shmem_integer_put_nbi(inbox, source(:n) + 2, n, right)
    call expect_arrival(n, 2, "a put of an expression")
    local(1:2 * n:2) = source(:n) + 3
    call shmem_put32_nbi(inbox, local(1:2 * n:2), n, right)
    call expect_arrival(n, 3, "a put of a section")
    local(1:2 * n:2) = source(:n) + 4
    call shmem_integer_put_nbi(inbox, local(1:2 * n:2), n, right)
    call expect_arrival(n, 4, "a typed put of a section")
  end subroutine

  subroutine expect_arrival(n, added, what)
    integer, intent(in) :: n, added
    character(len=*), intent(in) :: what
    call shmem_barrier_all()
    call expect(all(inbox(:n) == source(:n) - me + left + added), what)
    call shmem_barrier_all()
  end subroutine
end program
