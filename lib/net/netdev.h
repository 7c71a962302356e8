/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The netdevs under an RDMA port, and their DCB settings. Needs no privilege. */
#pragma once

#include "model/host.h"

#define RSCOPE_MOST_LOWERS 16
#define RSCOPE_DSCPS 64

struct rscope_netdevs {
	size_t count;
	char names[RSCOPE_MOST_LOWERS][RSCOPE_NETDEV_NAME]; /* sorted, each once */
};

/* What is at the bottom of a stack of VLANs and bonds. A netdev with nothing under it is itself. */
void rscope_netdev_physical(const char *sysfs, const char *netdev, struct rscope_netdevs *physical);

/*
 * Whether the kernel, asked about a netdev of this name, would answer about the one in @sysfs. It
 * would not if that is a copy, or was mounted in another network namespace.
 */
bool rscope_netdev_is_ours(const char *sysfs, const char *netdev);

struct rscope_dcb {
	bool has_pfc;
	uint8_t pfc_enabled; /* a bit for each priority */
	uint64_t pfc_frames[RSCOPE_PRIORITIES][RSCOPE_PAUSE_WAYS];
	bool has_dscp_map;		    /* the application table has DSCP entries */
	int8_t dscp_priority[RSCOPE_DSCPS]; /* -1 where it has none */
};

/* Returns 0, -EOPNOTSUPP if the netdev has no IEEE DCB, or another negative errno. */
int rscope_netdev_dcb(const char *netdev, struct rscope_dcb *dcb);

/* A bit for each DSCP that leads to a priority with PFC. */
uint64_t rscope_protected_dscps(const struct rscope_dcb *dcb);

/* Decodes the kernel's answer to DCB_CMD_IEEE_GET. */
struct nlmsghdr;
void rscope_dcb_parse(const struct nlmsghdr *message, struct rscope_dcb *dcb);
