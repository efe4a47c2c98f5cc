# The static library does not bring its dependencies along, so the wrappers and packaging/ need
# their link flags as text.
isoheap_static_link_args = run_command(
  [find_program('pkg-config', 'pkgconf'), '--libs', 'pmix', 'hwloc', 'libsodium', 'libdw'],
  env: {'PKG_CONFIG_PATH': ':'.join(get_option('pkg_config_path'))},
  check: true,
).stdout().split() + ['-ldl', stays_loaded]

# Compilers ignore -I/usr/local/include, as it is a system folder, and would then find the shmem.h
# that lies beside Open MPI's mpi.h. A folder of links to our headers can always be put first.
first_headers = ['shmem.h', 'shmemx.h', 'shmemx_mpi.h', 'pshmem.h', 'mpp']
foreach header : first_headers + (has_fortran ? ['shmem.fh'] : [])
  install_symlink(
    header,
    pointing_to: '../..' / header,
    install_dir: get_option('includedir') / 'isoheap/first',
  )
endforeach

# The templates hold each value between single quotes.
wrapper_values = {'VERSION': meson.project_version()}
foreach name : ['prefix', 'bindir', 'libdir', 'includedir']
  wrapper_values += {name.to_upper(): get_option(name).replace('\'', '\'\\\'\'')}
endforeach
wrapper_values += {'SHELL_OPTIONS': import('fs').read('shell_options.sh').strip()}
wrapper_values += {'STATIC_LINK_ARGS': '\' \''.join(isoheap_static_link_args)}
wrapper_values += {
  'FORTRAN_ARGS': has_fortran ? '\' \''.join(fortran_args) : '',
  'FORTRAN_LINK_ARGS': has_fortran ? '\' \''.join(fortran_link_args) : '',
}

# Without Fortran, oshfort is still installed, to say so.
foreach name, language : {
  'oshcc': {'COMPILER': 'cc', 'VARIABLE': 'ISOHEAP_CC'},
  'oshc++': {'COMPILER': 'c++', 'VARIABLE': 'ISOHEAP_CXX'},
  'oshfort': {'COMPILER': has_fortran ? fortran_command : 'gfortran', 'VARIABLE': 'ISOHEAP_FC'},
}
  configure_file(
    input: 'oshcc.in',
    output: name,
    configuration: wrapper_values + language,
    install_dir: get_option('bindir'),
    install_mode: 'rwxr-xr-x',
  )
endforeach

# Open MPI installs these names too. Without them a build could mix two libraries.
wrapper_aliases = {'oshcxx': 'oshc++', 'oshCC': 'oshc++', 'oshf77': 'oshfort', 'oshf90': 'oshfort'}
foreach alias, name : wrapper_aliases
  install_symlink(alias, pointing_to: name, install_dir: get_option('bindir'))
endforeach

oshrun_parts = []
foreach part : ['launcher', 'known_options', 'command_line', 'hosts', 'job_size', 'environment',
                'mpirun', 'hydra', 'srun', 'other_launcher', 'watchdog', 'supervisor',
                'start']
  oshrun_parts += import('fs').read('oshrun.d' / part + '.sh').strip()
endforeach
oshrun = configure_file(
  input: 'oshrun.in',
  output: 'oshrun',
  configuration: wrapper_values + {'PARTS': '\n\n'.join(oshrun_parts)},
  install_dir: get_option('bindir'),
  install_mode: 'rwxr-xr-x',
)
meson.override_find_program('oshrun', oshrun)
