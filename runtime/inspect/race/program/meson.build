race_sources = files(
  'allocation.c',
  'annotations.c',
  'descriptors.c',
  'meetings.c',
  'next.c',
  'ompt.c',
  'pthreads.c',
  'runtime.c',
)
foreach name : ['accesses', 'gomp', 'mpi']
  race_sources += custom_target(input: name + '.c.in', output: name + '.c', kwargs: generated)
endforeach

# Its functions are declared by the compilers and runtimes that call them.
shared_library(
  'isoheap_race',
  race_sources,
  c_args: internal_args + ['-Wno-missing-prototypes', '-fno-plt'] + cc.get_supported_arguments(
    '-Wno-atomic-alignment',
  ),
  include_directories: internal_includes,
  link_with: libisoheap.get_shared_lib(),
  dependencies: [dependency('threads'), dependency('dl'), cc.find_library('atomic')],
  override_options: ['b_sanitize=none'],
  install_rpath: '$ORIGIN',
  soversion: soversion,
  install: true,
)
install_data('race.specs', install_dir: get_option('libdir') / 'isoheap')
