/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One netlink request and its replies. */
#pragma once

#include <libmnl/libmnl.h>

#include "datapath/wire/net.h"

/* Room for a header, and attributes as large as a qdisc's options. */
struct rscope_nl_request {
	_Alignas(struct nlmsghdr) char bytes[1024];
};

/* @flags has NLM_F_DUMP or NLM_F_ACK, so that the replies have an end. */
struct nlmsghdr *rscope_nl_begin(struct rscope_nl_request *request, uint16_t type, uint16_t flags);

/* Sends it on a socket of its own. If @note returns MNL_CB_ERROR, it must have set errno. */
int rscope_nl_query(int family, const struct nlmsghdr *request, mnl_cb_t note, void *context);

/* Files the attributes of a payload by type. Those that are missing are NULL. */
void rscope_nl_sort(const void *payload, size_t size, const struct nlattr **by_type, size_t types);

/* The same for a message whose payload starts with a @header of that size. */
void rscope_nl_sort_after(const struct nlmsghdr *message, size_t header,
			  const struct nlattr **by_type, size_t types);

/* An integer of 8 or 32 bits, or 0 if the attribute is missing or is neither. */
uint32_t rscope_nl_number(const struct nlattr *attr);

/* Empty if the attribute is missing. */
void rscope_nl_string(const struct nlattr *attr, char *text, size_t size);

/* False if the attribute is missing, or is no IP address. */
bool rscope_nl_address(const struct nlattr *attr, struct rscope_addr *addr);

/* Returns the address's family. */
uint8_t rscope_nl_put_address(struct nlmsghdr *message, uint16_t type,
			      const struct rscope_addr *addr);
