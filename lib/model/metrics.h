/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The fields that are counters, each at the index of its enum. */
#pragma once

#include "datapath/track/tally.h"
#include "model/control.h"
#include "model/host.h"
#include "model/schema/field.h"

extern const struct rscope_field rscope_metrics[RSCOPE_COUNTERS];
extern const struct rscope_field rscope_port_metrics[RSCOPE_PORT_COUNTERS];
extern const struct rscope_field rscope_control_metrics[RSCOPE_CONTROL_COUNTERS];

/* All of its packets are sFlow's samples. */
bool rscope_is_sampled(const struct rscope_tally *tally);

/* Samples give no count that takes a sequence of packets. */
bool rscope_is_measured(const struct rscope_tally *tally, enum rscope_counter counter);
