! Makes the mistake that its argument names. A comment with that name marks the line to be reported.
program mistakes
  use checks
  use shmem
  implicit none
  character(len=20) :: which
  integer, save :: x(4) = 0, locks(8193) = 0, sync(SHMEM_SYNC_SIZE) = 0
  type pair
    integer :: a, b
  end type
  type(pair), save :: pairs(2) = pair(0, 0)
  integer :: block(*), code, i
  pointer (address, block)

  call get_command_argument(1, which)
  if (which == "early") call shmem_quiet()
  call start()
  call shpalloc(address, 10, code, 1)
  select case (which)
  case ("pe")
    call shmem_integer_put(x, me, 1, 7) ! pe
  case ("stack")
    call shmem_put4(code, me, 1, right) ! stack
  case ("count")
    call shmem_get8(x, locks, -1, right) ! count
  case ("stride")
    call shmem_iput64(locks, x, -3, 1, 2, right) ! stride
  case ("overrun")
    call shmem_integer_get(x, block(9), 3, right) ! overrun
  case ("gaps")
    call shmem_integer_get_nbi(x, locks(::2), 2, right) ! gaps
  case ("component")
    call shmem_integer_put(pairs%b, x, 2, right) ! component
  case ("reduced_component")
    call shmem_int4_sum_to_all(x, pairs%b, 2, 0, 0, npes, locks, sync) ! reduced_component
  case ("remote_gaps")
    call shmem_put32(locks(::2), x, 2, right) ! remote_gaps
  case ("reduced_gaps")
    call shmem_int4_sum_to_all(locks(1:3:2), locks(5:6), 2, 0, 0, npes, locks(7:), sync) ! reduced_gaps
  case ("psync")
    sync(SHMEM_SYNC_SIZE) = 4
    call shmem_barrier(0, 0, npes, sync) ! psync
  case ("crossed")
    if (me == 0) call shmem_barrier_all()
    if (me /= 0) call shpdeallc(address, code, 1)
  case ("twice")
    call shmem_set_lock(x(1))
    call shmem_set_lock(x(1)) ! twice
  case ("unheld")
    call shmem_clear_lock(x(1)) ! unheld
  case ("hoard")
    do i = 1, size(locks)
      call shmem_set_lock(locks(i)) ! hoard
    end do
  case ("deadlock1", "deadlock3") ! one of the two locks has its home on the PE that holds it
    read (which(9:), *) i
    if (me == 1) call shmem_set_lock(x(i))
    call shmem_barrier_all()
    if (me == 0) call shmem_set_lock(x(i)) ! deadlock
    call shmem_barrier_all()
  case ("length")
    call shpalloc(address, 0, code, 1) ! length
  case ("memory")
    call shpclmove(address, 2**30, code, 1) ! memory
  case ("inside")
    address = address + 8
    call shpdeallc(address, code, 1) ! inside
  end select
  call shmem_finalize()
end program
