/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What each driver's counters are called, and how they behave. */
#pragma once

#include "host/ports/reading.h"
#include "model/port_signs.h"

/* Where two folders have a counter of the same name or meaning, the earlier is used. */
enum rscope_counter_folder {
	RSCOPE_PORT_HW_FOLDER,	 /* ports/N/hw_counters, from the driver */
	RSCOPE_EXTENDED_FOLDER,	 /* ports/N/counters_ext, from the vendor's mlx4 */
	RSCOPE_PMA_FOLDER,	 /* ports/N/counters, InfiniBand's standard set */
	RSCOPE_DEVICE_HW_FOLDER, /* hw_counters, for all ports together */
	RSCOPE_COUNTER_FOLDERS,
};

#define RSCOPE_NO_COMMON_NAME RSCOPE_PORT_COUNTERS

struct rscope_counter_kind {
	enum rscope_port_counter common; /* or RSCOPE_NO_COMMON_NAME */
	enum rscope_port_sign meaning;	 /* if it has none */
	struct rscope_counter_shape shape;
	bool link_query; /* one of the PMA's error counters, which all come from the same query */
};

/* False if the file is a setting or a gauge, and no counter. */
bool rscope_identify_counter(const char *driver, enum rscope_counter_folder folder,
			     const char *name, struct rscope_counter_kind *kind);
