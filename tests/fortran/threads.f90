! OpenMP threads take nested locks, so that a lock's home PE borrows nodes from several at once.
program threads
  use checks
  use shmem
  implicit none
  integer, parameter :: n = 6, steps = 300
  integer, save :: locks(n) = 0, counts(n) = 0
  integer :: step, outer, provided

  call expect(shmem_init_thread(SHMEM_THREAD_MULTIPLE, provided) == 0, "shmem_init_thread")
  call start()
  !$omp parallel do num_threads(3) schedule(static, 1) private(outer)
  do step = 1, steps
    outer = 1 + modulo(step, n - 1)
    call shmem_set_lock(locks(outer))
    call shmem_set_lock(locks(outer + 1))
    call count_in(outer)
    call shmem_clear_lock(locks(outer))
    call count_in(outer + 1)
    call shmem_clear_lock(locks(outer + 1))
  end do
  call shmem_barrier_all()
  if (me == 0) call expect(sum(counts) == 2 * steps * npes, "a lock excludes threads too")
  call shmem_finalize()
  call shmem_finalize()
  if (me == 0) print "(a)", "verified"
contains
  subroutine count_in(i)
    integer, intent(in) :: i
    call shmem_int4_set(counts(i), shmem_int4_fetch(counts(i), 0) + 1, 0)
  end subroutine
end program
