#include "transport/link.h"
#include "transport/ofi/link.h"
#include "transport/tcp/link.h"
#include "transport/ucx/link.h"

const struct iso_link_driver *const iso_link_drivers[] = {&iso_ofi_driver, &iso_ucx_driver,
                                                          &iso_tcp_driver, NULL};
