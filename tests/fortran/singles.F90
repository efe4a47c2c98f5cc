! The routines that are in no family, but for the locks. Built with the header, or with -DMODULE.
program singles
  use checks
#ifdef MODULE
  use shmem
  implicit none
#else
  implicit none
#include "shmem.fh"
  logical, external :: shmem_pe_accessible ! which the header allows, but does not need
  integer, external :: my_pe, num_pes, shmem_my_pe, shmem_n_pes
#endif
  call start()
  call queries()
  call ordering()
  call heap()
  call heap_errors()
  call shmem_finalize()
  if (me == 0) print "(a)", "verified"
contains
  subroutine queries()
    integer, save :: saved, sum, work(SHMEM_REDUCE_MIN_WRKDATA_SIZE), sync(SHMEM_SYNC_SIZE) = 0
    integer :: local, major, minor, there
    pointer (address, there)
    character(len=SHMEM_MAX_NAME_LEN) :: name
    character(len=12) :: short

    saved = 2**shmem_my_pe()
    call shmem_barrier_all()
    call shmem_int4_sum_to_all(sum, saved, 1, 0, 0, npes, work, sync)
    call expect(sum == 2**shmem_n_pes() - 1, "the PEs are numbered from 0")
    call expect(my_pe() == me, "my_pe")
    call expect(num_pes() == npes, "num_pes")

    call expect(shmem_pe_accessible(right), "a PE is accessible")
    call expect(.not. shmem_pe_accessible(npes), "no PE is beyond the last")
    call expect(shmem_addr_accessible(saved, right), "a saved variable is symmetric")
    local = 0
    call expect(.not. shmem_addr_accessible(local, right), "a local variable is not")
    call expect(shmem_ptr(saved, me) == loc(saved), "shmem_ptr to oneself")
    address = shmem_ptr(saved, right)
    if (address /= 0) call expect(there == 2**right, "shmem_ptr to a neighbour")

    call shmem_info_get_version(major, minor)
    call expect(major == SHMEM_MAJOR_VERSION .and. minor == SHMEM_MINOR_VERSION, "the version")
    name = repeat("x", len(name))
    call shmem_info_get_name(name)
    call expect(name == SHMEM_VENDOR_STRING .and. name(:8) == "Isoheap ", "the name is padded")
    short = repeat("x", len(short))
    call shmem_info_get_name(short(:4))
    call expect(short == "Isohxxxxxxxx", "the name is cut to fit")

    call shmem_clear_cache_inv()
    call shmem_set_cache_inv()
    call shmem_set_cache_line_inv(saved)
    call shmem_udcflush()
    call shmem_udcflush_line(saved)
    call expect(saved == 2**me, "the cache routines change nothing")
  end subroutine

  subroutine ordering()
    integer, parameter :: length = 50000
    integer(8), save :: block(length + 1) = -1
    integer, save :: flag = 0, sync(SHMEM_BARRIER_SYNC_SIZE) = SHMEM_SYNC_VALUE
    integer(8), allocatable :: mine(:)
    integer :: round
    allocate (mine(length))
    do round = 1, 3
      mine = 10 * me + round
      call shmem_put(block, mine, length, right)
      if (round == 1) call shmem_fence()
      if (round == 2) call shmem_quiet()
      if (round == 3) call shmem_barrier(0, 0, npes, sync)
      if (round < 3) call shmem_int4_set(flag, round, right)
      if (round < 3) call shmem_wait(flag, round - 1)
      call expect(all(block(:length) == 10 * left + round), "the data comes first")
      call shmem_barrier_all()
    end do
    call expect(block(length + 1) == -1, "shmem_put counts 8-byte elements")
  end subroutine

  subroutine heap()
    integer :: a(*), b(*), code, i, got
    pointer (pa, a), (pb, b)
    integer(8) :: before

    code = 9
    call shpalloc(pa, 100, code, 0)
    call expect(code == 0, "shpalloc")
    a(:100) = [(1000 * me + i, i = 1, 100)]
    before = pa
    call shpclmove(pa, 200, code, 1)
    call expect(code == 0 .and. pa == before, "the last block grows in place")
    call shpalloc(pb, 1, code, 1)
    call expect(pb >= pa + 4 * 200, "lengths count 32-bit words")
    call shpclmove(pa, 5000, code, 0)
    call expect(code == 1 .and. pa /= before, "a block with another behind it moves")
    call expect(all(a(:100) == [(1000 * me + i, i = 1, 100)]), "and keeps its contents")
    call shmem_integer_put(a(5000), me, 1, right)
    call shmem_barrier_all()
    call shmem_integer_get(got, a(100), 1, right)
    call expect(a(5000) == left .and. got == 1000 * right + 100, "and is symmetric")
    before = pa
    call shpclmove(pa, 10, code, 0)
    call expect(code == 0 .and. pa == before, "a block shrinks in place")
    code = 9
    call shpdeallc(pa, code, 1)
    call expect(code == 0, "shpdeallc")
    call shpdeallc(pb, code, 1)
  end subroutine

  ! The driver makes the heap smaller than 4 GiB.
  subroutine heap_errors()
    integer :: a(*), b(*), code, wanted
    pointer (pa, a), (pb, b)
    integer(8) :: before, freed

    call shpalloc(pb, 64, code, 1)
    call shpalloc(pa, 64, code, 1)
    freed = pb
    call shpdeallc(pb, code, 1)
    a(:64) = 7
    before = pa
    call shpalloc(pb, 0, code, 0)
    call expect(code == -1, "shpalloc of nothing")
    call shpclmove(pa, -3, code, 0)
    call expect(code == -1, "shpclmove to a negative length")
    call shpalloc(pb, 2**30, code, 0)
    call expect(code == -2, "shpalloc of too much")
    call shpclmove(pa, 2**30, code, 0)
    call expect(code == -2, "shpclmove to too much")
    do wanted = -5, -3
      if (wanted == -3) pb = loc(code)
      if (wanted == -4) pb = freed
      if (wanted == -5) pb = pa + 4
      call shpclmove(pb, 8, code, 0)
      call expect(code == wanted, "shpclmove of a bad address")
      code = 0
      call shpdeallc(pb, code, 0)
      call expect(code == wanted, "shpdeallc of a bad address")
    end do
    pb = 0
    call shpdeallc(pb, code, 0)
    call expect(code == -3, "shpdeallc of a null pointer")
    call expect(pa == before .and. all(a(:64) == 7), "errors leave the block alone")
    call shpdeallc(pa, code, 1)
  end subroutine
end program
