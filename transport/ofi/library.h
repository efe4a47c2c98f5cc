/* libfabric, loaded on first use. All its other calls are inline, through its objects' tables. */
#ifndef ISO_OFI_LIBRARY_H
#define ISO_OFI_LIBRARY_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

#include "base/status.h"

struct iso_ofi {
    __typeof__(fi_version) *version;
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
};

extern struct iso_ofi iso_ofi ISO_HIDDEN;

iso_status iso_ofi_load(void);

/* Words a failure if the call's result is negative. */
iso_status iso_ofi_check(const char *call, long result);

#endif
