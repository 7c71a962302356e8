/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Exact percentiles, from every sample. */
#pragma once

#include "util/list.h"

/* Start one as zeroes. */
struct samples {
	RSCOPE_LIST(double) values;
};

/* All are NAN if there were no samples. */
struct percentiles {
	double p50;
	double p99;
	double max;
};

void samples_add(struct samples *samples, double value);

/* By nearest rank. It frees the samples, and leaves them empty. */
struct percentiles samples_finish(struct samples *samples);
