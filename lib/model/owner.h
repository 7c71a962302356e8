/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Whose a QP is. All of its text is defused. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct rscope_owner {
	uint32_t pid;	  /* 0 for a kernel module */
	char command[32]; /* or the module's name; empty if the owner is not known */
	char job[16];	  /* the Slurm job, or empty */
	char pod[40];	  /* the Kubernetes pod's UID, or empty */
	/* Both are empty if the kubelet's folders do not name the pod. */
	char pod_namespace[64];
	char pod_name[254];
	char cgroup[256];
};

/* Where a QP or a flow was recorded, among several hosts. Equal names are at one address. */
struct rscope_ends {
	const char *host;
	const char *peer_host;		       /* NULL unless the other end's host was recorded */
	const struct rscope_owner *peer_owner; /* likewise; whoever made the snapshot owns it */
};

static inline bool rscope_owner_is_known(const struct rscope_owner *owner)
{
	return owner->pid || *owner->command;
}

/* A probe tries every DSCP and GID on purpose, on many QPs with one source port. */
static inline bool rscope_is_prober(const struct rscope_owner *owner)
{
	return owner->pid && !strcmp(owner->command, "rdmascope");
}

/* "ib_write_bw[1234]", "python[77] job 4711", "[nvme_rdma]", or "-". */
struct rscope_owner_text {
	char s[128];
};

struct rscope_owner_text rscope_owner_text(const struct rscope_owner *owner);

/* "ml/trainer-0", with the middle left out if it is long; or else the UID; or empty. */
struct rscope_pod_text {
	char s[60];
};

struct rscope_pod_text rscope_pod_text(const struct rscope_owner *owner);

/* The same for all processes of a Slurm job or a pod, and otherwise for one process or module. */
struct rscope_owner_text rscope_job_text(const struct rscope_owner *owner);

bool rscope_is_same_job(const struct rscope_owner *one, const struct rscope_owner *other);
