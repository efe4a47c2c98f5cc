! What only the module has: C's routines, and buffers of any rank whose type is checked.
program modern
  use, intrinsic :: iso_c_binding
  use checks
  use shmem
  implicit none
  integer :: provided, asked

  call expect(shmem_init_thread(SHMEM_THREAD_MULTIPLE, provided) == 0, "shmem_init_thread")
  call shmem_query_thread(asked)
  call expect(provided == SHMEM_THREAD_MULTIPLE .and. asked == provided, "the thread level")
  call start()
  call arrays()
  call teams()
  call team_collectives()
  call signals()
  call shmem_finalize()
  call shmem_finalize()
  if (me == 0) print "(a)", "verified"
contains
  subroutine arrays()
    real(8), pointer :: grid(:, :)
    integer(c_int8_t), pointer :: bytes(:)
    character(len=5), save :: word
    type(c_ptr) :: block
    integer :: i, row(6)
    integer, target :: table(3, 2)
    integer, save :: inbox(3)

    block = shmem_calloc(12_c_size_t, 8_c_size_t)
    call c_f_pointer(block, grid, [3, 4])
    call expect(all(nint(grid) == 0), "shmem_calloc")
    call shmem_barrier_all()
    call put_column(grid(:, 2))
    row = [(10 * me + i, i = 1, 6)]
    call shmem_integer_put(inbox, row(::2), 3, right)
    call shmem_character_put(word, "from" // achar(48 + me), 5, right)
    call shmem_barrier_all()
    call expect(all(nint(grid(:, 2)) == left + [1, 2, 3]), "a column of a heap block is symmetric")
    call expect(all(inbox == 10 * left + [1, 3, 5]), "a local section may have gaps")
    call expect(word == "from" // achar(48 + left), "a string")
    call shmem_integer_get_nbi(table(:, 1:1), inbox, 3, me)
    call shmem_integer_get_nbi(table(1:1, 2:2), inbox(2), 1, me)
    call shmem_integer_get_nbi(table(2, 2:1), inbox, 0, me)
    call shmem_quiet()
    call expect(all([table(:, 1), table(1, 2)] == 10 * left + [1, 3, 5, 3]), "sections with no gaps")

    block = shmem_realloc(block, 8000_c_size_t)
    call c_f_pointer(block, grid, [3, 300])
    call expect(all(nint(grid(:, 2)) == left + [1, 2, 3]), "shmem_realloc")
    call shmem_free(block)
    block = shmem_align(4096_c_size_t, 1_c_size_t)
    call c_f_pointer(block, bytes, [1])
    call expect(modulo(loc(bytes), 4096_8) == 0, "shmem_align")
    call expect(shmem_addr_accessible(bytes, right), "shmem_align")
    call expect(c_associated(shmem_team_ptr(SHMEM_TEAM_WORLD, bytes, me), block), "shmem_team_ptr")
    call shmem_free(c_loc(bytes))
  end subroutine

  subroutine put_column(column)
    real(8), intent(inout) :: column(:)
    call shmem_double_put(column, me + [1d0, 2d0, 3d0], 3, right)
  end subroutine

  subroutine teams()
    integer(shmem_team_kind) :: evens, row, column
    type(shmem_team_config_t) :: config
    integer :: status

    status = shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 2, (npes + 1) / 2, &
                                      shmem_team_config_t(3), SHMEM_TEAM_NUM_CONTEXTS, evens)
    call expect(status == 0 .and. (evens == SHMEM_TEAM_INVALID .eqv. btest(me, 0)), "a split")
    if (evens /= SHMEM_TEAM_INVALID) then
      call expect(shmem_team_my_pe(evens) == me / 2, "shmem_team_my_pe")
      call expect(shmem_team_n_pes(evens) == (npes + 1) / 2, "shmem_team_n_pes")
      call expect(shmem_team_translate_pe(evens, me / 2, SHMEM_TEAM_WORLD) == me, "translation")
      status = shmem_team_get_config(evens, SHMEM_TEAM_NUM_CONTEXTS, config)
      call expect(status == 0 .and. config%num_contexts == 3, "shmem_team_get_config")
      call expect(shmem_team_sync(evens) == 0, "shmem_team_sync")
      call shmem_team_destroy(evens)
    end if
    status = shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, xaxis_mask=0_c_long, xaxis_team=row, &
                                 yaxis_mask=0_c_long, yaxis_team=column)
    call expect(status == 0, "shmem_team_split_2d")
    call expect(shmem_team_my_pe(row) == modulo(me, 2), "the row")
    call expect(shmem_team_my_pe(column) == me / 2, "the column")
    call expect(shmem_team_my_pe(SHMEM_TEAM_SHARED) >= 0, "SHMEM_TEAM_SHARED")
  end subroutine

  subroutine team_collectives()
    integer(shmem_team_kind), parameter :: world = SHMEM_TEAM_WORLD
    integer, save :: mine(16), got(16)
    complex(8), save :: z(1), total(1)
    integer :: i

    mine = [(100 * me + i, i = 1, 16)]
    z = cmplx(1, me, 8)
    call shmem_sync_all()
    call expect(shmem_broadcastmem(world, got, mine, 8_c_size_t, npes - 1) == 0, "broadcast")
    call expect(all(got(:2) == 100 * (npes - 1) + [1, 2]), "broadcast")
    call shmem_sync_all()
    call expect(shmem_fcollectmem(world, got, mine, 4_c_size_t) == 0, "fcollect")
    call expect(all(got(:npes) == [(100 * i + 1, i = 0, npes - 1)]), "fcollect")
    call shmem_sync_all()
    call expect(shmem_collectmem(world, got, mine(2), 4_c_size_t) == 0, "collect")
    call expect(all(got(:npes) == [(100 * i + 2, i = 0, npes - 1)]), "collect")
    call shmem_sync_all()
    call expect(shmem_alltoallmem(world, got, mine, 4_c_size_t) == 0, "alltoall")
    call expect(all(got(:npes) == [(100 * i + me + 1, i = 0, npes - 1)]), "alltoall")
    call shmem_sync_all()
    call expect(shmem_int32_max_reduce(world, got, mine, 16_c_size_t) == 0, "max")
    call expect(all(got == [(100 * (npes - 1) + i, i = 1, 16)]), "max")
    call expect(shmem_complexd_sum_reduce(world, total, z, 1_c_size_t) == 0, "sum")
    call expect(nint(total(1)%re) == npes .and. nint(total(1)%im) == npes * (npes - 1) / 2, "sum")
  end subroutine

  subroutine signals()
    integer(c_int64_t), save :: signal = 0
    integer, pointer :: inbox(:)
    integer, target :: second

    call c_f_pointer(shmem_malloc(8_c_size_t), inbox, [2])
    second = -me
    call shmem_putmem_signal(inbox, me, 4_c_size_t, signal, 2_8**40, SHMEM_SIGNAL_SET, right)
    call shmem_fence()
    call shmem_putmem_signal_nbi(inbox(2), second, 4_c_size_t, signal, 5_8, SHMEM_SIGNAL_ADD, right)
    call expect(shmem_signal_wait_until(signal, SHMEM_CMP_GT, 2_8**40) == 2_8**40 + 5, "the signal")
    call expect(all(inbox == [left, -left]), "the data comes with it")
    call expect(shmem_signal_fetch(signal) == 2_8**40 + 5, "shmem_signal_fetch")
    call shmem_free(c_loc(inbox))
  end subroutine
end program
