! Heat flows along a rod whose ends are kept cold. Each PE has a piece of the rod, in a heap block
! with one more cell at each end for its neighbours' values.
!
!     oshfort -O2 heat.f90 -o heat && oshrun -np 4 ./heat
program heat
  use, intrinsic :: iso_c_binding, only: c_double, c_f_pointer, c_loc, c_size_t, c_sizeof
  use shmem
  implicit none
  integer, parameter :: cells = 100, steps = 200 ! cells on each PE
  real(c_double), parameter :: pi = acos(-1d0), rate = 0.25d0

  real(c_double), pointer :: block(:), rod(:)
  real(c_double), save :: error(1), worst(1) ! SAVE makes them symmetric
  real(c_double) :: initial(cells), angle
  integer :: me, npes, i, step

  call shmem_init()
  me = shmem_my_pe()
  npes = shmem_n_pes()
  call c_f_pointer(shmem_calloc(cells + 2_c_size_t, c_sizeof(angle)), block, [cells + 2])
  if (.not. associated(block)) call shmem_global_exit(1)
  rod(0:) => block

  angle = pi / (npes * cells + 1)
  initial = [(sin((me * cells + i) * angle), i = 1, cells)]
  rod(1:cells) = initial

  do step = 1, steps
    if (me > 0) call shmem_double_put(rod(cells + 1), rod(1), 1, me - 1)
    if (me < npes - 1) call shmem_double_put(rod(0), rod(cells), 1, me + 1)
    call shmem_barrier_all()
    rod(1:cells) = rod(1:cells) + rate * (rod(:cells - 1) - 2 * rod(1:cells) + rod(2:))
    call shmem_sync_all() ! the end cells have been read, and may be written again
  end do

  ! A sine keeps its shape, and shrinks by a known factor in each step.
  error = maxval(abs(rod(1:cells) - initial * (1 - 2 * rate * (1 - cos(angle)))**steps))
  if (shmem_double_max_reduce(SHMEM_TEAM_WORLD, worst, error, 1_c_size_t) /= 0) error stop
  if (me == 0) print "(a, i0, a, i0, 2a)", "heat: ", npes * cells, " cells on ", npes, " PEs: ", &
    trim(merge("verified", "WRONG   ", worst(1) < 1d-12))

  call shmem_free(c_loc(block))
  call shmem_finalize()
  if (worst(1) >= 1d-12) error stop
end program
