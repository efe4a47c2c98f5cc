foreach page : ['oshcc.1', 'oshc++.1', 'oshfort.1', 'oshrun.1', 'isoheap-info.1', 'isoheap.7']
  install_man(page)
endforeach

foreach alias, name : wrapper_aliases
  install_symlink(alias + '.1', pointing_to: name + '.1', install_dir: get_option('mandir') / 'man1')
endforeach
