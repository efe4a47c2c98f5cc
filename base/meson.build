base_sources = files(
  'annotate.c',
  'assert.c',
  'backoff.c',
  'backtrace.c',
  'default_stack.c',
  'fortran.c',
  'log.c',
  'mappings.c',
  'memory.c',
  'next_function.c',
  'os.c',
  'own_calls.c',
  'parked.c',
  'settings.c',
  'size.c',
  'status.c',
  'symbols.c',
)
base_sources += custom_target(
  input: entry_templates + fortran_templates,
  output: 'routine_names.c',
  kwargs: generated,
)
