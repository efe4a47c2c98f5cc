header_folder = get_option('includedir') / 'isoheap'
install_headers('deprecated.h', 'fast_table.h', 'forall.hpp', subdir: 'isoheap')
version_header = configure_file(
  input: 'version.h.in',
  output: 'version.h',
  configuration: {'version': meson.project_version()},
  install_dir: header_folder,
)

public_headers = []
foreach name : ['routines.h', 'twins.h', 'generics.h', 'extensions.h', 'inline.h']
  public_headers += custom_target(
    name,
    input: name == 'inline.h' ? 'inline.h.in' : entry_templates,
    output: name,
    kwargs: generated,
    install: true,
    install_dir: header_folder,
  )
endforeach
