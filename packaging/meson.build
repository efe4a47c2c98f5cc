# Asked for static libraries, meson would otherwise take PMIx's and hwloc's too.
private_libraries = []
foreach flag : isoheap_static_link_args
  private_libraries += {'-lpmix': '-l:libpmix.so', '-lhwloc': '-l:libhwloc.so'}.get(flag, flag)
endforeach

# Dependencies are given as link flags, not as required packages: using the shared library then
# needs no development files of PMIx, UCX or hwloc.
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

cmake_folder = get_option('libdir') / 'cmake' / 'isoheap'
cmake_values = {
  'VERSION': meson.project_version(),
  'PACKAGE_FOLDER': get_option('prefix') / cmake_folder,
  'INCLUDEDIR': get_option('prefix') / get_option('includedir'),
  'LIBDIR': get_option('prefix') / get_option('libdir'),
  'BINDIR': get_option('prefix') / get_option('bindir'),
  'STATIC_LINK_ARGS': ';'.join(isoheap_static_link_args),
}
foreach name : ['isoheap-config.cmake', 'isoheap-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    configuration: cmake_values,
    install_dir: cmake_folder,
  )
endforeach
