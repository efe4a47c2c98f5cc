cmocka = dependency('cmocka')

# Each program's name, and its other sources.
unit_tests = {
  'size': [],
}
foreach name, others : unit_tests
  test(name, executable(name, name + '.c', others, dependencies: [internals_dep, cmocka]), timeout: 120)
endforeach
