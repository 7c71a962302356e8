/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Figures made from a host's counters, of which any may be absent. */
#pragma once

#include "top/view.h"

/* Sets of a port's counters have a bit for each. */
#define TOP_PORT(counter) (1 << RSCOPE_PORT_##counter)

enum {
	TOP_PORT_BYTES = TOP_PORT(TX_BYTES) | TOP_PORT(RX_BYTES),
	TOP_PORT_PACKETS = TOP_PORT(TX_PACKETS) | TOP_PORT(RX_PACKETS),
	TOP_PORT_LOSS = TOP_PORT(OUT_OF_SEQUENCE) | TOP_PORT(SEQUENCE_NAKS),
	TOP_PORT_RNR = TOP_PORT(RNR_NAKS) | TOP_PORT(OUT_OF_BUFFER),
	/* CNPs sent answer the marks, and would count them twice. */
	TOP_PORT_CONGESTION = TOP_PORT(ECN_MARKED) | TOP_PORT(CNPS_HANDLED),
	TOP_PORT_FAILURES = TOP_PORT(RETRIES_EXCEEDED) | TOP_PORT(LINK_DOWNS),
	TOP_PORT_FAULTS = TOP_PORT_LOSS | TOP_PORT_RNR | TOP_PORT(RESENDS) | TOP_PORT(DUPLICATES) |
			  TOP_PORT(RX_ERRORS) | TOP_PORT(TX_DISCARDS),
};

/* Of the readings that have a value. Each is TOP_NOT_MEASURED if none has. */
struct top_sum {
	double per_second;
	double gained;
	bool saturated; /* so these are lower bounds */
};

double top_reading_rate(const struct rscope_reading *reading);
struct top_sum top_port_sum(const struct rscope_port *port, int counters);
struct top_sum top_host_sum(const struct rscope_host *host, int counters);
struct top_sum top_pause_frames(const struct rscope_port *port);

/* From 0 to 1: of the latest interval, and for a port that of its most paused priority. */
double top_pause_share(const struct rscope_port_pause *pause);
double top_port_pause_share(const struct rscope_port *port);

/* From 0 to 1: of the link's rate, in the busier direction. */
double top_link_share(const struct rscope_port *port);

double top_miss_ratio(const struct rscope_llc *llc);
