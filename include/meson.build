install_headers('shmem.h', 'shmemx.h', 'shmemx_mpi.h', 'pshmem.h')
install_headers('mpp/shmem.h', 'mpp/shmemx.h', 'mpp/pshmem.h', subdir: 'mpp')
subdir('isoheap')
