/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a port's counters mean, beyond those that have common names. */
#pragma once

#include "model/host.h"

/* It carries on from enum rscope_port_counter, so that one array holds both. */
enum rscope_port_sign {
	RSCOPE_PORT_UNKNOWN = RSCOPE_PORT_COUNTERS,
	RSCOPE_PORT_HARMLESS, /* or only what another counter says too */

	/* Failures that end a QP. A "peer" one is a NAK received, and an "own" one a NAK sent. */
	RSCOPE_PORT_RNR_RETRIES_EXCEEDED,
	RSCOPE_PORT_PEER_ACCESS_ERRORS,
	RSCOPE_PORT_OWN_ACCESS_ERRORS,
	RSCOPE_PORT_PEER_INVALID_REQUESTS,
	RSCOPE_PORT_OWN_INVALID_REQUESTS,
	RSCOPE_PORT_OWN_LENGTH_ERRORS,
	RSCOPE_PORT_PEER_OPERATION_ERRORS,
	RSCOPE_PORT_LOCAL_SEND_ERRORS,
	RSCOPE_PORT_LOCAL_RECEIVE_ERRORS,
	RSCOPE_PORT_DEVICE_ERRORS,
	RSCOPE_PORT_ANY_FATAL_ERRORS, /* those above too */

	/* Completions with any error, and those of them that were only flushed. */
	RSCOPE_PORT_SEND_ERRORS,
	RSCOPE_PORT_SEND_FLUSHES,
	RSCOPE_PORT_RECEIVE_ERRORS,
	RSCOPE_PORT_RECEIVE_FLUSHES,
	RSCOPE_PORT_FAILED_VERBS,

	RSCOPE_PORT_ADAPTIVE_RESENDS,
	RSCOPE_PORT_READ_GAPS,
	RSCOPE_PORT_UNRESPONSIVE_PEERS,
	RSCOPE_PORT_IMPAIRED_PEERS,
	RSCOPE_PORT_BAD_ICRCS,
	RSCOPE_PORT_RX_DISCARDS,
	RSCOPE_PORT_TX_DROPS,
	RSCOPE_PORT_PARTITION_DISCARDS,
	RSCOPE_PORT_LIMIT_DROPS,
	RSCOPE_PORT_CREDIT_WAITS,

	RSCOPE_PORT_SYMBOL_ERRORS,
	RSCOPE_PORT_LINK_RECOVERIES,
	RSCOPE_PORT_LINK_FAULTS,
	RSCOPE_PORT_DAMAGED_UPSTREAM,

	/* No driver counts these. They are worked out from the rest, over several readings. */
	RSCOPE_PORT_ANSWERED_RESENDS,
	RSCOPE_PORT_SENT_WITH_THOSE, /* packets, in the earlier reading that they are from */
	RSCOPE_PORT_UNANSWERED_RESENDS,
	RSCOPE_PORT_UNANSWERED_PACKETS,
	RSCOPE_PORT_FAILED_AFTER_TIMEOUTS,
	RSCOPE_PORT_FAILED_AFTER_RNR,
	RSCOPE_PORT_UNEXPLAINED_SENDS,
	RSCOPE_PORT_UNEXPLAINED_RECEIVES,
	RSCOPE_PORT_EXCESS_SYMBOL_ERRORS,
	RSCOPE_PORT_SNIFFER_DROPS,
	RSCOPE_PORT_GID_CHANGES,
	RSCOPE_PORT_SIGNS,
};

/* For a counter that has no common name. */
enum rscope_port_sign rscope_counter_meaning(const char *name);

/* Whether @name matches any of the shell patterns in @patterns, which '|' separates. */
bool rscope_name_matches(const char *name, const char *patterns);

/* Whether we know the driver's counters. */
bool rscope_driver_is_known(const char *driver);

/* Whether the port has a counter of @sign, or of that common name, that can still be read rising.
 */
bool rscope_port_counts(const struct rscope_port *port, int sign);
