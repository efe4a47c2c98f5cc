runtime_sources = files(
  'api/arguments.c',
  'api/collectives.c',
  'api/contexts.c',
  'api/setup.c',
  'api/teams.c',
  'api/transfers.c',
  'api/waiting.c',
  'boot/boot.c',
  'boot/foreign.c',
  'boot/steps.c',
  'coll/active_set.c',
  'coll/broadcast.c',
  'coll/exchange.c',
  'coll/gather.c',
  'coll/mismatch.c',
  'coll/reduce.c',
  'coll/split.c',
  'coll/team.c',
  'comm/context.c',
  'comm/job.c',
  'comm/lock.c',
  'comm/rma.c',
  'comm/wait.c',
  'comm/watch.c',
  'core/ending.c',
  'core/fast_table.c',
  'core/flush.c',
  'core/greeting.c',
  'core/lifecycle.c',
  'core/memory.c',
  'core/monitor.c',
  'core/network.c',
  'core/stall.c',
  'core/startup.c',
  'core/tools.c',
  'inspect/address.c',
  'inspect/blocks.c',
  'inspect/profile.c',
  'inspect/report.c',
  'inspect/rules.c',
  'topo/topo.c',
)

subdir('coll')
runtime_sources += custom_target(input: 'core/inlined.c.in', output: 'inlined.c', kwargs: generated)
foreach name : entry_names
  runtime_sources += custom_target(input: entry_templates, output: name + '.c', kwargs: generated)
endforeach
runtime_sources += custom_target(
  input: 'inspect/page.html',
  output: 'page.c',
  command: [find_program('../tools/apigen/embed.py'), '@INPUT@', '@OUTPUT@', 'iso_profile_page'],
)
