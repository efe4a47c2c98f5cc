project(
  'isoheap',
  'c',
  version: '0.3.0',
  license: 'BSD-3-Clause',
  meson_version: '>=1.0',
  default_options: ['c_std=c17', 'buildtype=release', 'b_ndebug=if-release', 'warning_level=2',
                    'pkgconfig.relocatable=true'],
)

# Rises whenever programs must be recompiled, so that the loader refuses those that were not.
soversion = '1'

cc = meson.get_compiler('c')
pmix = dependency('pmix', version: '>=3.2')
ucx = dependency('ucx', version: '>=1.13')
libfabric = dependency('libfabric', version: '>=1.11', required: get_option('libfabric'))
hwloc = dependency('hwloc', version: '>=2.0')
libdw = dependency('libdw')
sodium = dependency('libsodium', version: '>=1.0.12')
isoheap_private_deps = [
  ucx.partial_dependency(compile_args: true, includes: true), # loaded on demand
  libfabric.partial_dependency(compile_args: true, includes: true), # likewise
  pmix,
  hwloc,
  libdw,
  sodium,
  dependency('threads'),
  dependency('dl'),
  cc.find_library('m'),
]
ucx_folder = ucx.get_variable(pkgconfig: 'libdir', default_value: '')
ofi_folder = libfabric.get_variable(pkgconfig: 'libdir', default_value: '')

generated = {
  'command': [find_program('tools/apigen/apigen.py'), '@OUTPUT@', '@INPUT@'],
  'depend_files': files(
    'tools/apigen/fortran.py',
    'tools/apigen/fortran_tables.py',
    'tools/apigen/generics.py',
    'tools/apigen/tables.py',
    'tools/apigen/template.py',
  ),
  'env': {'PYTHONDONTWRITEBYTECODE': '1'},
}

entry_names = ['setup', 'teams', 'puts_and_gets', 'atomics', 'waits', 'collective_calls']
entry_names += 'messages'
entry_templates = []
foreach name : entry_names
  entry_templates += files('runtime/api/entry' / name + '.c.in')
endforeach

has_fortran = add_languages('fortran', native: false, required: get_option('fortran'))
has_fortran = has_fortran and get_option('fortran').require(
  meson.get_compiler('fortran').get_id() == 'gcc',
  error_message: 'the Fortran bindings need gfortran; name it in FC',
).allowed()
fortran_names = has_fortran ? ['setup', 'transfers', 'words', 'collectives'] : []
fortran_templates = []
foreach name : fortran_names
  fortran_templates += files('runtime/api/fortran' / name + '.c.in')
endforeach

internal_includes = include_directories('.', 'include')
internal_args = ['-D_GNU_SOURCE', '-DISOHEAP_NO_INLINE', f'-DISO_UCX_FOLDER="@ucx_folder@"']
internal_args += f'-DISO_OFI_FOLDER="@ofi_folder@"'
internal_args += cc.get_supported_arguments(
  '-Wshadow',
  '-Wmissing-prototypes',
  '-Wno-missing-field-initializers', # the rest are zero, which is the point
  '-fno-semantic-interposition',
  '-fopenmp-simd',
  '-mprfchw', # a prefetch for writing; a no-op on the x86 CPUs that lack it
  '-fwrapv',
  '-fexceptions', # so that one from the program's code is noticed as it passes
  '-ffp-contract=off',
)

subdir('include')
subdir('base')
subdir('heap')
subdir('transport')
subdir('runtime')

# The libraries that it was built against come before LD_LIBRARY_PATH, which some launchers set
# on remote hosts only. That takes an RPATH rather than a RUNPATH, and the flag for it must follow
# those of PMIx.
pinned_folders = []
foreach each : [pmix, hwloc, libdw, sodium]
  folder = each.get_variable(pkgconfig: 'libdir', default_value: '')
  if folder != '' and folder not in pinned_folders
    pinned_folders += folder
  endif
endforeach
rpath_first = declare_dependency(link_args: '-Wl,--disable-new-dtags')

# A subproject would inherit meson's default, which does not optimise.
is_unoptimised_guest = meson.is_subproject() and get_option('buildtype') == 'debug'

stays_loaded = '-Wl,-z,nodelete' # its threads and exit handler outlive a dlclose
version_script = meson.current_source_dir() / 'runtime/isoheap.map'
libisoheap = both_libraries(
  'isoheap',
  base_sources,
  heap_sources,
  transport_sources,
  runtime_sources,
  public_headers,
  c_args: internal_args,
  include_directories: internal_includes,
  dependencies: [isoheap_private_deps, rpath_first],
  gnu_symbol_visibility: 'hidden',
  override_options: is_unoptimised_guest ? ['optimization=3'] : [],
  build_rpath: ':'.join(pinned_folders),
  install_rpath: ':'.join(pinned_folders),
  link_args: [
    '-Wl,--version-script=' + version_script,
    '-Wl,-Bsymbolic-functions',
    stays_loaded,
  ],
  link_depends: version_script,
  soversion: soversion,
  install: true,
)

foreach static : [true, false]
  isoheap_dep = declare_dependency(
    include_directories: include_directories('include'),
    sources: public_headers,
    link_with: static ? libisoheap.get_static_lib() : libisoheap.get_shared_lib(),
    link_args: static ? [stays_loaded] : [],
    dependencies: dependency('threads'),
  )
  meson.override_dependency('isoheap', isoheap_dep, static: static)
endforeach

# For programs that reach inside the library.
internals_dep = declare_dependency(
  compile_args: internal_args,
  include_directories: internal_includes,
  sources: public_headers,
  link_with: libisoheap.get_static_lib(),
  dependencies: isoheap_private_deps,
)
info_sources = files('tools/info/info.c', 'tools/info/self_test.c')
executable('isoheap-info', info_sources, dependencies: internals_dep, install: true)

subdir('runtime/inspect/race/program')
if has_fortran
  subdir('fortran')
endif
subdir('tools/wrappers')
subdir('packaging')
subdir('man')
if get_option('tests')
  subdir('tests/unit')
endif
