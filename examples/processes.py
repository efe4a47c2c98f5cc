"""Python's own processes become an OpenSHMEM job, with no launcher.

    LD_LIBRARY_PATH=$(pkg-config --variable=libdir isoheap) python3 processes.py 4

Any all-gather will do in place of these pipes, such as torch.distributed's or mpi4py's.
"""

import ctypes
import multiprocessing
import sys
from ctypes import c_int, c_long, c_size_t, c_void_p
from multiprocessing.connection import Connection

ALLGATHER = ctypes.CFUNCTYPE(c_int, c_void_p, c_void_p, c_size_t, c_void_p)
SHMEM_THREAD_SINGLE = 0


class Boot(ctypes.Structure):
    _fields_ = [("pe", c_int), ("n_pes", c_int), ("allgather", ALLGATHER), ("arg", c_void_p)]


def be_a_pe(pe: int, n_pes: int, parent: Connection) -> None:
    def allgather(mine: int, everyones: int, size: int, _: int) -> int:
        try:
            parent.send_bytes(ctypes.string_at(mine, size))
            ctypes.memmove(everyones, parent.recv_bytes(), n_pes * size)
        except (EOFError, OSError):
            return 1
        return 0

    shmem = ctypes.CDLL("libisoheap.so.1")
    boot = Boot(pe, n_pes, ALLGATHER(allgather), None)
    if shmem.shmemx_init_with(ctypes.byref(boot), SHMEM_THREAD_SINGLE, ctypes.byref(c_int())):
        sys.exit(1)
    parent.close()

    shmem.shmem_calloc.restype = ctypes.POINTER(c_long)
    total = shmem.shmem_calloc(c_size_t(1), c_size_t(ctypes.sizeof(c_long)))
    shmem.shmem_long_atomic_add(total, c_long(pe), 0)
    shmem.shmem_barrier_all()
    if pe == 0:
        print(f"{shmem.shmem_n_pes()} PEs, whose numbers add up to {total[0]}")
    shmem.shmem_finalize()


def main(n_pes: int) -> bool:
    context = multiprocessing.get_context("spawn")
    pipes, processes = [], []
    for pe in range(n_pes):
        ours, theirs = context.Pipe()
        pipes.append(ours)
        processes.append(context.Process(target=be_a_pe, args=(pe, n_pes, theirs)))
        processes[-1].start()
        theirs.close()
    try:
        while True:
            gathered = b"".join([pipe.recv_bytes() for pipe in pipes])
            for pipe in pipes:
                pipe.send_bytes(gathered)
    except EOFError:  # the job has started, or a process has failed
        for pipe in pipes:
            pipe.close()
    for process in processes:
        process.join()
    return any(process.exitcode for process in processes)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 4))
