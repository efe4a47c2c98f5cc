heap_sources = files(
  'address_space.c',
  'allocator.c',
  'bins.c',
  'bitset.c',
  'capacity.c',
  'frames.c',
  'globals.c',
  'heap.c',
  'image.c',
  'placement.c',
  'segment.c',
)
