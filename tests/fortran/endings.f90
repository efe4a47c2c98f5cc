! Every PE leaves output in the buffers of several units. Then the last PE ends the job in the way
! that the argument names, while the others wait.
program endings
  use checks
  use shmem
  implicit none
  character(len=20) :: how, pe
  integer, save :: word = 0
  integer :: fresh, raw

  call get_command_argument(1, how)
  call start()
  write (pe, "(i0)") me ! which leaves behind an internal unit, with no file
  open (20, file="numbered." // pe)
  open (newunit=fresh, file="newunit." // pe)
  open (newunit=raw, file="stream." // pe, access="stream")
  print "(2a)", "printed by ", trim(pe)
  write (20, "(a)") "kept"
  write (fresh, "(a)", advance="no") "kept"
  write (raw) "kept"
  call shmem_barrier_all()

  if (how == "finalized") call shmem_finalize()
  if (me /= npes - 1) call shmem_wait(word, 0)
  select case (how)
  case ("global_exit")
    call shmem_global_exit(7)
  case ("error", "finalized")
    call shmem_int4_inc(word, -1)
  case ("error_in_print")
    print *, shmem_int4_fetch(word, -1)
  case ("stop")
    stop 7
  end select
end program
