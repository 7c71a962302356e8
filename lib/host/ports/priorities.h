/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which DSCPs PFC protects on a port. */
#pragma once

#include "model/host.h"

struct rscope_priorities {
	uint64_t due_ns;
	uint64_t protected_dscps;
};

/* Sets port->protected_dscps. @device is its device's folder. */
void rscope_read_priorities(struct rscope_priorities *priorities, const char *sysfs, int device,
			    uint64_t now_ns, struct rscope_port *port);
