! Locks of 4 bytes. There are enough of them for each PE to be the home of some, in both halves of
! an 8-byte word.
program locks
  use checks
  use shmem
  implicit none
  integer, parameter :: n = 48, rounds = 3, guard = int(z"5a5a5a5a")
  integer, save :: words(n), counts(n) = 0
  integer :: i, round, count, holder

  call start()
  words = guard
  words(2::3) = 0
  call shmem_barrier_all()
  do i = 2, n, 3
    do round = 1, rounds
      if (modulo(round + me, 3) == 0) then
        do while (shmem_test_lock(words(i)) /= 0)
        end do
      else
        call shmem_set_lock(words(i))
      end if
      call expect(words(i - 1) == guard .and. words(i + 1) == guard, "the neighbours are whole")
      call shmem_integer_get(count, counts(i), 1, 0)
      call shmem_integer_put(counts(i), count + 1, 1, 0)
      call shmem_clear_lock(words(i))
    end do
  end do
  call shmem_barrier_all()
  if (me == 0) call expect(all(counts(2::3) == rounds * npes), "a lock excludes")
  call expect(all(words(2::3) == 0), "a lock at rest is zero")
  call expect(all(words(1::3) == guard) .and. all(words(3::3) == guard), "the neighbours are whole")

  ! Adjacent locks are independent: each PE holds its share of them, all at once.
  words = 0
  do round = 0, npes - 1
    call shmem_barrier_all()
    do i = 1, n
      if (modulo(i + round, npes) == me) call expect(shmem_test_lock(words(i)) == 0, "it is free")
    end do
    call shmem_barrier_all()
    do i = 1, n
      holder = modulo(i + round, npes)
      if (holder /= me) call expect(shmem_test_lock(words(i)) == 1, "it is taken")
    end do
    call shmem_barrier_all()
    do i = 1, n
      if (modulo(i + round, npes) == me) call shmem_clear_lock(words(i))
    end do
  end do
  call shmem_finalize()
  if (me == 0) print "(a)", "verified"
end program
