race_sources = files('ompt.c', 'pthreads.c')
foreach name : ['accesses', 'gomp']
  race_sources += custom_target(input: name + '.c.in', output: name + '.c', kwargs: generated)
endforeach

# Its functions are declared by the compilers and runtimes that call them.
shared_library(
  'isoheap_race',
  race_sources,
  c_args: internal_args + ['-Wno-missing-prototypes', '-fno-plt', '-fexceptions'],
  include_directories: internal_includes,
  link_with: libisoheap.get_shared_lib(),
  dependencies: [dependency('threads'), dependency('dl')],
  override_options: ['b_sanitize=none'],
  install_rpath: '$ORIGIN',
  soversion: soversion,
  install: true,
)
install_data('race.specs', install_dir: get_option('libdir') / 'isoheap')
