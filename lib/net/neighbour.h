/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kernel's table of link addresses. These return 0 or a negative errno. */
#pragma once

#include <linux/if_ether.h>

#include "datapath/wire/net.h"

/* -EAGAIN if it is not known yet; the kernel has then been set to finding out. */
int rscope_find_neighbour(unsigned int ifindex, const struct rscope_addr *address,
			  __u8 mac[ETH_ALEN]);

/* The port on which a bridge has learnt the address. Any other interface is its own port. */
unsigned int rscope_find_port(unsigned int ifindex, const __u8 mac[ETH_ALEN]);

int rscope_own_mac(const char *netdev, __u8 mac[ETH_ALEN]);

/* Makes up a neighbour, unless a real one has the address, so that packets to it are sent. */
int rscope_add_placeholder_neighbour(unsigned int ifindex, const struct rscope_addr *address);

/* Removes the made-up one with that address, or with NULL all of them. Returns how many. */
int rscope_remove_placeholder_neighbours(unsigned int ifindex, const struct rscope_addr *address);
