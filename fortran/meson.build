# What is written in Fortran. The entry points are C, in runtime/api/fortran.
fc = meson.get_compiler('fortran')
fortran_command = ' '.join(fc.cmd_array()).replace('\'', '\'\\\'\'')

# SHPALLOC takes Cray pointers, and programs pass buffers of several types to one routine.
fortran_args = fc.get_supported_arguments('-fcray-pointer', '-fallow-argument-mismatch')

# The library's reference to this routine is weak, and would not draw it from its archive.
fortran_link_args = ['-Wl,-u,isoheap_fortran_flush_file']
libisoheap_fortran = static_library('isoheap_fortran', 'flush_file.f90', pic: true, install: true)

constant_headers = files('../include/shmem.h', '../include/isoheap/deprecated.h') + [version_header]
fortran_header = {
  'input': files('shmem.fh.in') + constant_headers,
  'output': 'shmem.fh',
  'install': true,
}
fortran_headers = [
  custom_target(install_dir: get_option('includedir'), kwargs: generated + fortran_header),
]
subdir('mpp')

# A compiled module suits one compiler, so it goes with the libraries, and its source beside it.
module_folder = get_option('libdir') / 'isoheap/fortran'
module_source = custom_target(
  input: files('shmem.F90.in') + constant_headers + entry_templates + fortran_templates,
  output: 'shmem.F90',
  kwargs: generated,
  install: true,
  install_dir: module_folder,
)
fortran_module = custom_target(
  input: module_source,
  output: 'shmem.mod',
  # The compiler leaves an unchanged module's date alone, and ninja would then run this every time.
  command: [
    'sh', '-c', 'rm -f "$0" && exec "$@"', '@OUTPUT@',
    fc.cmd_array(), '-fsyntax-only', '-J@OUTDIR@', '@INPUT@',
  ],
  install: true,
  install_dir: module_folder,
)

meson.override_dependency(
  'isoheap-fortran',
  declare_dependency(
    compile_args: fortran_args,
    include_directories: '.',
    sources: [fortran_headers, fortran_module],
    link_whole: libisoheap_fortran,
    dependencies: isoheap_dep,
  ),
)
