! Checks each kind of static storage, and prints whether a neighbour's copy is mapped.
module stored
  integer :: in_module, initialized = 5
end module

program storage
  use checks
  use shmem
  use stored
  implicit none
  integer :: in_blank, in_named, in_data
  integer, save :: saved
  common in_blank
  common /named/ in_named
  data in_data /3/

  !$omp parallel num_threads(3)
  !$omp barrier
  !$omp end parallel
  !$ call sleep(1) ! for them to fall asleep on a busy machine
  call start()
  call try("module", in_module)
  call try("initialized", initialized)
  call try("blank", in_blank)
  call try("named", in_named)
  call try("data", in_data)
  call try("save", saved)
  call shmem_finalize()
contains
  subroutine try(kind, variable)
    character(len=*), intent(in) :: kind
    integer, intent(inout) :: variable
    call shmem_integer_put(variable, me + 100, 1, right)
    call shmem_barrier_all()
    call expect(variable == left + 100, kind)
    if (me == 0) print "(a, 1x, l1)", kind, shmem_ptr(variable, right) /= 0
  end subroutine
end program
