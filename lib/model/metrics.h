/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every counter's name and meaning, declared once. The exports and the reference come from here. */
#pragma once

#include "datapath/track/tally.h"
#include "model/control.h"
#include "model/host.h"

struct rscope_metric {
	const char *name;  /* the JSON key, and the middle of the Prometheus name */
	const char *label; /* for a person */
	const char *help;
	bool headline; /* exported to Prometheus for each peer and QP, and not only in total */
};

extern const struct rscope_metric rscope_metrics[RSCOPE_COUNTERS];
extern const struct rscope_metric rscope_port_metrics[RSCOPE_PORT_COUNTERS];
extern const struct rscope_metric rscope_control_metrics[RSCOPE_CONTROL_COUNTERS];

/* All of its packets are sFlow's samples. */
bool rscope_is_sampled(const struct rscope_tally *tally);

/* Samples give no count that takes a sequence of packets. */
bool rscope_is_measured(const struct rscope_tally *tally, enum rscope_counter counter);
