foreach page : ['oshcc.1', 'oshc++.1', 'oshrun.1', 'isoheap-info.1', 'isoheap.7']
  install_man(page)
endforeach

foreach alias : ['oshcxx.1', 'oshCC.1']
  install_symlink(alias, pointing_to: 'oshc++.1', install_dir: get_option('mandir') / 'man1')
endforeach
