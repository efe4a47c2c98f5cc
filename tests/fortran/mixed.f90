! The Fortran half of mixed.c. The two share variables, a heap block and locks.
module mixed
  use, intrinsic :: iso_c_binding
  use shmem
  implicit none
  integer(c_int), bind(c) :: locks(2, 0:7) = 0, counts(0:7) = 0 ! each pair is one of C's longs
contains
  subroutine count_in_fortran(lock) bind(c)
    integer(c_int), value :: lock
    call shmem_set_lock(locks(1, lock))
    call shmem_int4_set(counts(lock), shmem_int4_fetch(counts(lock), 0) + 1, 0)
    call shmem_clear_lock(locks(1, lock))
  end subroutine

  subroutine send_from_fortran(block) bind(c)
    integer(c_int), intent(inout) :: block
    integer :: received, me, right
    common /inbox/ received
    me = shmem_my_pe()
    right = modulo(me + 1, shmem_n_pes())
    call shmem_integer_put(block, me + 10, 1, right)
    call shmem_integer_put(received, me + 20, 1, right)
    call shmem_barrier_all()
  end subroutine
end module
