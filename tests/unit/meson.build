cmocka = dependency('cmocka')
assert(libfabric.found(), 'the unit tests need libfabric')

# Each program's name, and its other sources.
unit_tests = {
  'address_space': [],
  'allocator': ['allocator_model.c'],
  'assertions': [],
  'backoff': [],
  'bitset': [],
  'capacity': [],
  'events': [],
  'forall_model': ['cluster.c', 'fabric.c'],
  'link_contract': ['fabric.c'],
  'page_sizes': [],
  'placement': ['forked_group.c'],
  'race_shadow': [],
  'rdma_choices': [],
  'registry': ['fabric.c'],
  'settings': [],
  'size': [],
  'tcp_link': ['tcp_job.c'],
  'tcp_scale': ['tcp_job.c', 'issue.c'],
  'topo': [],
  'transport_zero_copy': ['scenario.c', 'cluster.c', 'fabric.c', 'issue.c'],
  'transport_model': ['cluster.c', 'fabric.c', 'issue.c'],
  'transport_rules': ['scenario.c', 'cluster.c', 'fabric.c', 'issue.c'],
  'transport_scale': ['fabric.c', 'issue.c'],
  'tree': [],
  'wire': ['wire_model.c'],
}
foreach name, others : unit_tests
  program = executable(
    name,
    name + '.c',
    others,
    dependencies: [internals_dep, cmocka],
    link_args: 'issue.c' in others ? ['-Wl,--wrap=iso_wait_issue'] : [],
  )
  test(name, program, timeout: 120)
endforeach

# tests/fuzz/test_fuzz.py links these with libFuzzer. Here they meet the warnings and the linter.
static_library(
  'fuzz_targets',
  files('../fuzz/allocator.c', '../fuzz/size.c', '../fuzz/wire.c'),
  files('../fuzz/no_routines.c', '../fuzz/tcp_framing.c', '../fuzz/tcp_handshake.c'),
  c_args: internal_args,
  include_directories: internal_includes,
)
