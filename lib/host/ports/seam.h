/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pause counters exist only on hardware, so tests supply their own. */
#pragma once

#include "host/ports/pause_sample.h"
#include "host/ports/ports.h"

void rscope_ports_sample_pause_with(struct rscope_ports *ports, rscope_pause_sampler *sampler);
