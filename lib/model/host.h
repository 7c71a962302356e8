/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a host's own RDMA devices say, whether or not their packets can be seen. */
#pragma once

#include "datapath/wire/packet.h"
#include "model/verbs/failure.h"
#include "util/list.h"
#include "util/text.h"

#define RSCOPE_NETDEV_NAME 16

/* Counters under the names that all drivers share. The metric table says what each means. */
enum rscope_port_counter {
	RSCOPE_PORT_TX_BYTES,
	RSCOPE_PORT_RX_BYTES,
	RSCOPE_PORT_TX_PACKETS,
	RSCOPE_PORT_RX_PACKETS,
	RSCOPE_PORT_OUT_OF_SEQUENCE,
	RSCOPE_PORT_SEQUENCE_NAKS,
	RSCOPE_PORT_RESENDS,
	RSCOPE_PORT_RETRIES_EXCEEDED,
	RSCOPE_PORT_RNR_NAKS,
	RSCOPE_PORT_OUT_OF_BUFFER,
	RSCOPE_PORT_DUPLICATES,
	RSCOPE_PORT_ECN_MARKED,
	RSCOPE_PORT_CNPS_SENT,
	RSCOPE_PORT_CNPS_HANDLED,
	RSCOPE_PORT_LINK_DOWNS,
	RSCOPE_PORT_RX_ERRORS,
	RSCOPE_PORT_TX_DISCARDS,
	RSCOPE_PORT_COUNTERS,
};

enum rscope_reading_state {
	RSCOPE_ABSENT, /* nothing else in the reading means anything */
	RSCOPE_COUNTING,
	RSCOPE_SATURATED,  /* stuck at its maximum, so the total is a lower bound */
	RSCOPE_UNREADABLE, /* this time; the total is the last one known, if there was one */
	RSCOPE_READING_STATES,
};

struct rscope_reading {
	uint64_t total;	   /* starts at the device's value, and never goes back */
	uint64_t gained;   /* since it was first read */
	double per_second; /* over the latest interval; NAN if that was not measured */
	uint8_t state;
};

/* Whether the total has a value. */
static inline bool rscope_has_total(const struct rscope_reading *reading)
{
	return reading->state == RSCOPE_UNREADABLE ? reading->total : reading->state;
}

/* A counter that has no common name, under the driver's own. */
struct rscope_other_reading {
	char name[64];
	uint8_t meaning; /* an enum rscope_port_sign, which follows from the name */
	struct rscope_reading reading;
};

/* Received: the peer stopped us. Sent: this host is not draining. */
enum rscope_pause_way {
	RSCOPE_PAUSE_RECEIVED,
	RSCOPE_PAUSE_SENT,
	RSCOPE_PAUSE_WAYS,
};

struct rscope_port_pause {
	struct rscope_reading frames;
	struct rscope_reading microseconds; /* its rate over a million is the share of time */
	uint8_t priority;
	uint8_t way;
};

struct rscope_gid {
	struct rscope_addr address;
	uint32_t index;
	char type[16]; /* as sysfs has it: "RoCE v2", "IB/RoCE v1" */
	char netdev[RSCOPE_NETDEV_NAME];
};

/* What a port is plugged into, which decides what can go wrong and what to do about it. */
enum rscope_fabric {
	RSCOPE_ON_ROCE,
	RSCOPE_ON_IWARP,
	RSCOPE_ON_INFINIBAND,
	RSCOPE_ON_CLOUD, /* a provider's network, whose switches the user cannot see */
	RSCOPE_FABRICS,
};

struct rscope_port {
	const char *host; /* only among several hosts */
	char device[RSCOPE_DEVICE_NAME];
	uint32_t number;
	char driver[32]; /* "mlx5", "bnxt_re", "rxe" ...; "other" if it has no name */
	char netdev[RSCOPE_NETDEV_NAME]; /* empty if it has none */
	char parent[RSCOPE_DEVICE_NAME]; /* for a VF, its PF's device or PCI address; else empty */
	char link_layer[16];
	char state[16];		  /* "ACTIVE", "DOWN" ... */
	uint64_t bits_per_second; /* 0 if not known */
	uint8_t lanes;		  /* likewise */
	uint8_t fabric;
	uint64_t protected_dscps; /* by PFC, a bit each; 0 if it is off, or nothing tells */
	bool software;		  /* rxe or siw: its packets pass the kernel's hooks */
	bool watched;		  /* hooks see its packets */
	struct rscope_reading counters[RSCOPE_PORT_COUNTERS];
	struct rscope_port_pause pause[RSCOPE_PAUSE_CLASSES][RSCOPE_PAUSE_WAYS];
	RSCOPE_LIST(struct rscope_other_reading) others; /* by name */
	RSCOPE_LIST(struct rscope_gid) gids;		 /* those in use, by index */
};

/* "mlx5_0/1", or among several hosts "node7:mlx5_0/1". */
struct rscope_text rscope_port_text(const struct rscope_port *port);

bool rscope_port_is_active(const struct rscope_port *port);

struct rscope_host;

/* NULL if the host has no such port. A @number of 0 gives the device's first. */
const struct rscope_port *rscope_host_port(const struct rscope_host *host, const char *device,
					   uint32_t number);

/* Many hosts cable only some of their ports. A spare is down, and shows no sign of having been
 * used. */
bool rscope_port_is_spare(const struct rscope_host *host, const struct rscope_port *port);

/* One lane of an InfiniBand link's four. Two are normal on a split cable. */
bool rscope_port_is_narrow(const struct rscope_port *port);

/* Whether any of the device's counters can be read. */
bool rscope_port_has_counters(const struct rscope_port *port);

/* The name of the @nth counter, from 0, that matters and is stuck at its maximum; or NULL. */
const char *rscope_stuck_counter(const struct rscope_port *port, size_t nth);

bool rscope_is_routable(const struct rscope_gid *gid);

/* Something that happened at a moment: a GID or a device came or went, a link changed state. */
struct rscope_event {
	const char *host; /* only among several hosts */
	uint64_t serial;  /* counts up from 1 */
	uint64_t ns;
	struct rscope_text port;
	char kind[24]; /* "gid-added", "link", "device", "connect", "async" ... */
	char text[200];
};

#define RSCOPE_KEPT_EVENTS 128

/* Last-level cache events, scaled up for the time that they were not being counted. */
struct rscope_llc {
	struct rscope_reading references;
	struct rscope_reading misses;
};

/* A process or kernel module that has QPs now. */
struct rscope_process {
	struct rscope_owner owner;
	uint32_t qps;
	uint32_t failed_qps;
	struct rscope_qp_peer peer; /* of the first of them that has one */
	bool has_other_peers;
	struct rscope_llc llc;
	const char *host; /* only among several hosts */
};

struct rscope_socket {
	uint32_t id;
	struct rscope_llc llc;
	const char *host; /* only among several hosts */
};

struct rscope_host {
	bool present;				 /* the snapshot has a host view at all */
	RSCOPE_LIST(struct rscope_port) ports;	 /* by device, then number */
	RSCOPE_LIST(struct rscope_event) events; /* the latest, oldest first */
	RSCOPE_LIST(struct rscope_local_qp) qps;
	RSCOPE_LIST(struct rscope_failed_verb) failed_verbs;
	RSCOPE_LIST(struct rscope_failed_connect) failed_connects;
	RSCOPE_LIST(struct rscope_process) processes;
	RSCOPE_LIST(struct rscope_socket) sockets;
	uint64_t omitted_qps; /* left out of ->qps by the agent that sent them */
	uint64_t event_serial;
	/* Why there are no owners, or no LLC figures, with the remedy. Empty if there are. */
	char owners_missing[256];
	char llc_missing[256];
	char tracing_missing[256]; /* likewise, for all or part of the kernel's verbs layer */
	char work_missing[256];	   /* likewise, for some of a traced program's work */
	char devices_missing[256]; /* likewise, for devices in other network namespaces */
	uint32_t unseen_devices;
	char llc_events[2][64]; /* what is counted as references, and as misses */
};

/* Whether every healthy job has events of this kind. */
bool rscope_is_routine_event(const char *kind);

/* Defuses its text. If there are too many, it drops the oldest routine event, or else the oldest.
 */
void rscope_host_note_event(struct rscope_host *host, uint64_t ns, const struct rscope_port *port,
			    const char *kind, const char *format, ...)
	__attribute__((format(printf, 5, 6)));

void rscope_port_free(struct rscope_port *port);

/* Leaves it all zeroes. */
void rscope_host_free(struct rscope_host *host);
