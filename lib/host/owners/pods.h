/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pods' names, from the kubelet's log folders: each is NAMESPACE_NAME_UID. */
#pragma once

#include "model/owner.h"
#include "util/hash.h"

#define RSCOPE_POD_LOGS "/var/log/pods"

struct rscope_pods {
	const char *folder;
	struct rscope_hash known; /* by UID; all zeroes at first */
};

/* Sets the namespace and the name from the UID. A pod that has gone keeps them. */
void rscope_pods_name(struct rscope_pods *pods, uint64_t now_ns, struct rscope_owner *owner);

/* The same from this host's folder, for any thread. */
void rscope_name_pod(struct rscope_owner *owner);
