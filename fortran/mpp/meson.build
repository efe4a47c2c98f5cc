# A copy, because compilers differ in where they look for an INCLUDE within an included file.
fortran_headers += custom_target(
  install_dir: get_option('includedir') / 'mpp',
  kwargs: generated + fortran_header,
)
