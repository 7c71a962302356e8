/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every QP on the host, as the kernel's resource tracking lists them. Needs no privilege. */
#pragma once

#include "model/host.h"

/* The addresses and ports of a QP's cm_id. All zeroes if it has none. */
struct rscope_qp_ends {
	struct rscope_addr local;
	struct rscope_addr remote;
	uint16_t local_port;
	uint16_t remote_port;
};

/* The kernel lists it as the maker of every QP that a module makes through it. */
#define RSCOPE_CM_MODULE "rdma_cm"

struct rscope_listed_qp {
	char device[RSCOPE_DEVICE_NAME];
	uint32_t port;
	uint32_t qpn;
	uint32_t remote_qpn;
	uint32_t thread; /* that made it; 0 for a module, or once the thread has ended */
	char module[32];
	const char *type;
	const char *state;
	struct rscope_qp_ends ends;
	uint16_t service_port; /* that of the end which listened */
	bool is_disconnected;  /* by its cm_id, which moves it to the error state */
};

struct rscope_listed_device {
	char name[RSCOPE_DEVICE_NAME];
	uint32_t index;
	uint32_t last_port;
	int err; /* if its QPs could not be listed; then none of them is */
};

struct rscope_qp_listing {
	RSCOPE_LIST(struct rscope_listed_device) devices;
	RSCOPE_LIST(struct rscope_listed_qp) qps;
};

/* For the kernel's numbers, which libibverbs has too. "?" for any other. */
const char *rscope_qp_type_name(uint32_t type);
const char *rscope_qp_state_name(uint32_t state);

/* One bad device does not stop the rest. Text is defused. Free the listing either way. */
int rscope_list_qps(struct rscope_qp_listing *listing);
void rscope_qp_listing_free(struct rscope_qp_listing *listing);

/* One QP, without its ends, and without the cost of listing the rest. -ENOENT if it is not there.
 */
int rscope_find_qp(const char *device, uint32_t port, uint32_t qpn, struct rscope_listed_qp *qp);

/* Whether some device's QP @qpn is connected to @remote_qpn. It queries no QP of another number. */
bool rscope_qp_is_connected(uint32_t qpn, uint32_t remote_qpn);

/* Sets the port's netdev, if the kernel names one. */
void rscope_ask_netdev(struct rscope_port *port);

/* Reads an end of a cm_id, from as many bytes as a struct sockaddr_in6 has. */
void rscope_read_end(const void *socket_address, struct rscope_addr *addr, uint16_t *port);
