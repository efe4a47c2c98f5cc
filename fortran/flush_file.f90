! Flushes the unit that has a file open, if one does. The library calls this when a job ends, for
! each open file, as the Fortran runtime's own "flush all" leaves out the units from NEWUNIT=.
recursive subroutine isoheap_fortran_flush_file(path, length) bind(c)
  use, intrinsic :: iso_c_binding, only: c_char, c_int
  implicit none
  integer(c_int), value :: length
  character(kind=c_char), intent(in) :: path(length)
  character(len=length) :: name
  logical :: opened
  integer :: unit, status

  name = transfer(path, name)
  inquire (file=name, opened=opened, number=unit, iostat=status)
  if (status == 0 .and. opened) flush (unit, iostat=status) ! a failure has no remedy by now
end subroutine
