runtime_sources += files('heap.c', 'sections.c')
foreach name : fortran_names
  runtime_sources += custom_target(
    input: entry_templates + fortran_templates,
    output: f'fortran_@name@.c',
    kwargs: generated,
  )
endforeach
