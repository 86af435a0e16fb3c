/* What this process may use of the machine. In a container that is less than the machine has. */
#ifndef WN_CORE_MACHINE_H
#define WN_CORE_MACHINE_H

#include <stdint.h>

/* The cores that it may run on, or its cgroup's CPU quota rounded up if that is less. At least 1. */
int64_t wn_usable_cores(void);

/* The bytes of physical memory, or its cgroup's limit if that is less. */
int64_t wn_usable_memory(void);

#endif
