# Asked for static libraries, meson would otherwise take those of its dependencies too.
private_libraries = []
foreach flag : isoheap_static_link_args
  is_ours = flag in ['-lpmix', '-lhwloc', '-lsodium', '-ldw', '-lelf']
  private_libraries += is_ours ? '-l:lib' + flag.substring(2) + '.so' : flag
endforeach

# Dependencies are given as link flags, not as required packages: using the shared library then
# needs no development files of PMIx, UCX, hwloc, libdw or libsodium.
import('pkgconfig').generate(
  name: 'Isoheap',
  filebase: 'isoheap',
  description: 'OpenSHMEM 1.6 library',
  version: meson.project_version(),
  subdirs: ['isoheap/first', '.'],
  extra_cflags: ['-pthread'],
  libraries: ['-L${libdir}', '-Wl,-rpath,${libdir}', '-lisoheap', '-pthread'],
  libraries_private: private_libraries + ['-lm'],
)

if has_fortran
  import('pkgconfig').generate(
    name: 'Isoheap for Fortran',
    filebase: 'isoheap-fortran',
    description: 'OpenSHMEM 1.4 Fortran interface',
    version: meson.project_version(),
    requires: 'isoheap',
    subdirs: 'isoheap/first',
    extra_cflags: ['-I${libdir}/isoheap/fortran'] + fortran_args,
    libraries: ['-L${libdir}'] + fortran_link_args + ['-lisoheap_fortran'],
  )
endif

cmake_folder = get_option('libdir') / 'cmake' / 'isoheap'
cmake_values = {
  'VERSION': meson.project_version(),
  'PACKAGE_FOLDER': get_option('prefix') / cmake_folder,
  'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
  'LIBDIR': get_option('prefix') / get_option('libdir'),
  'BINDIR': get_option('prefix') / get_option('bindir'),
  'STATIC_LINK_ARGS': ';'.join(isoheap_static_link_args),
  'HAS_FORTRAN': has_fortran ? 'TRUE' : 'FALSE',
  'FORTRAN_ARGS': has_fortran ? ';'.join(fortran_args) : '',
  'FORTRAN_LINK_ARGS': has_fortran ? ';'.join(fortran_link_args) : '',
}
foreach name : ['isoheap-config.cmake', 'isoheap-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: cmake_values,
    install_dir: cmake_folder,
  )
endforeach

module_folder = get_option('datadir') / 'modulefiles' / 'isoheap'
to_prefix = '.'
foreach level : module_folder.split('/')
  to_prefix = to_prefix / '..'
endforeach
configure_file(
  input: 'modulefile.in',
  output: meson.project_version(),
  configuration: {
    'VERSION': meson.project_version(),
    'TO_PREFIX': import('fs').is_absolute(module_folder) ? get_option('prefix') : to_prefix,
    'BINDIR': get_option('bindir'),
    'LIBDIR': get_option('libdir'),
    'MANDIR': get_option('mandir'),
  },
  install_dir: module_folder,
)
