/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* 'rdmascope-perf dgram': one hub and many peers on loopback, by three transports. */
#pragma once

#include <netinet/in.h>
#include <sys/types.h>

#include "../common/perf.h"

#define LARGEST_PING 16384

/* The hub's end of one transport, or all of the peers' ends. */
struct side;

struct transport {
	const char *name;
	/* The hub starts first, and tells where it is. */
	struct side *(*open_hub)(size_t peers, size_t size, struct sockaddr_in *hub);
	/* In the peers' process. Each peer makes itself known to the hub, when asked. */
	struct side *(*open_peers)(size_t peers, size_t size, const struct sockaddr_in *hub);
	void (*introduce)(struct side *peers, size_t peer);
	void (*meet)(struct side *hub, size_t peer);
	void (*send)(struct side *side, size_t peer, const uint8_t *message);
	/* Returns the message, which lasts until the next call, or NULL if it has not come yet. */
	const uint8_t *(*receive)(struct side *side, size_t peer);
	void (*close)(struct side *side);
};

extern const struct transport tcp_transport, udp_transport, dgram_transport;

/* Ends the benchmark, naming the call, unless @result is 0 or more. */
long checked(long result, const char *call);

/* Gives the other process the CPU now and then, and gives up on it in the end. */
void keep_waiting(unsigned long *tries);

/* What Linux allocates for one socket before any data is queued, or NAN if that cannot be told. */
struct socket_costs {
	double tcp;
	double udp;
};

struct socket_costs measure_socket_costs(void);

/* What this process holds. */
struct footprint {
	double heap;
	double tcp_sockets;
	double udp_sockets;
	double buffers; /* that Linux has charged to those sockets */
};

struct footprint measure_footprint(void);

/* Bound to loopback. */
int open_socket(int type, struct sockaddr_in *address);
int connect_socket(int type, const struct sockaddr_in *to);
