kernels_header = custom_target(input: 'kernels.h.in', output: 'kernels.h', kwargs: generated)
runtime_sources += kernels_header
runtime_sources += custom_target(input: 'kernels.c.in', output: 'kernels.c', kwargs: generated)
