! What the test programs share: the PEs as a ring, and an assertion that ends the whole job.
module checks
  use shmem, only: shmem_global_exit, shmem_init, shmem_my_pe, shmem_n_pes
  implicit none
  private
  public :: start, expect, me, npes, left, right
  integer :: me, npes, left, right
contains
  subroutine start()
    call shmem_init()
    me = shmem_my_pe()
    npes = shmem_n_pes()
    left = modulo(me - 1, npes)
    right = modulo(me + 1, npes)
  end subroutine

  subroutine expect(condition, what)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: what
    if (condition) return
    write (0, "(a, i0, 2a)") "PE ", me, ": failed: ", what
    call shmem_global_exit(1)
  end subroutine
end module
