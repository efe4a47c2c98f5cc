! A loop whose body is an internal procedure, which is called through code on the stack.
program loop
  use shmem
  implicit none
  integer(8), save :: table(500)
  integer :: i
  call shmem_init()
  table = [(i + 1000 * shmem_my_pe(), i = 1, 500)]
  call shmem_barrier_all()
  call shmemx_forall(2, gather)
  call shmemx_forall(-1, gather)
  call shmem_finalize()
contains
  recursive subroutine gather(part)
    integer, intent(in) :: part
    integer(8) :: value(1)
    integer :: pe
    pe = mod(shmem_my_pe() + 1, shmem_n_pes())
    call shmem_get64(value, table(250 * part), 1, pe)
    if (value(1) /= 250 * part + 1000 * pe) error stop 'wrong value'
    print '(a, i0)', 'part ', part
  end subroutine
end program
