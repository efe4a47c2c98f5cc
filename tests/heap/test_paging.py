"""When the heap's pages are committed, made huge and given back."""

import pytest
from harness import build, execute, run

SMALL_PAGES = {"SHMEM_SYMMETRIC_SIZE": "1200M", "ISOHEAP_HUGE_PAGES": "never"}


def test_a_loop_that_frees_a_large_block_keeps_its_pages():
    run(build("heap/paging.c"), "2", "reuse", env=SMALL_PAGES).ok()


def test_free_pages_go_back_before_the_heap_grows():
    run(build("heap/paging.c"), "3", "growth", env=SMALL_PAGES).ok()


def test_calloc_commits_nothing_that_no_block_has_used():
    run(build("heap/paging.c"), "3", "untouched", env=SMALL_PAGES).ok()


@pytest.mark.parametrize("layout, kind", [("3", "memfd"), ("2", "sysv"), ("1+1", "memfd")])
def test_moving_a_sparse_block_commits_nothing_more(layout, kind):
    env = {**SMALL_PAGES, "ISOHEAP_SEGMENT": kind}
    run(build("heap/paging.c"), layout, "realloc", env=env).ok()


def test_the_parts_of_a_table_that_are_used_become_huge_pages():
    if execute([build("heap/huge.c")]).status != 0:
        pytest.skip("this kernel does not collapse shared memory into huge pages")
    run(build("heap/paging.c"), "2", "promotion", env={"SHMEM_SYMMETRIC_SIZE": "400M"}).ok()
