// Takes libfabric's place for an installed Open MPI, and offers it no provider. conda's libfabric
// needs a newer rdma-core than most systems have. relocate.sh gives Open MPI these names, so that
// a plug-in of NCCL's can load the system's libfabric beside it.
#include <errno.h>
#include <stddef.h>

// These functions declare no parameters, since x86-64 lets a function leave its arguments unread.
int lockstep_fi_getinfo(void) { return -ENODATA; }
int lockstep_fi_fabric(void) { return -ENOSYS; }
int lockstep_fi_open(void) { return -ENOSYS; }
void* lockstep_fi_dupinfo(void) { return NULL; }
void lockstep_fi_freeinfo(void) {}
const char* lockstep_fi_strerror(void) { return "this Open MPI has no libfabric"; }
const char* lockstep_fi_tostr(void) { return ""; }
// Version 2.0, as major << 16 | minor.
unsigned lockstep_fi_version(void) { return 2U << 16; }
