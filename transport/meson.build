transport_sources = files(
  'completion.c',
  'direct.c',
  'keys.c',
  'lock.c',
  'net.c',
  'operations.c',
  'peers.c',
  'progress.c',
  'receive.c',
  'send.c',
  'ucx.c',
  'wire.c',
)
