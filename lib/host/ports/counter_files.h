/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The counter files of one port, followed from reading to reading. */
#pragma once

#include "host/ports/counter_names.h"

struct rscope_backoff {
	uint32_t failures; /* in a row */
	uint64_t until_ns;
};

struct rscope_counter_file {
	char name[sizeof(((struct rscope_other_reading *)0)->name)]; /* as on disk */
	enum rscope_counter_folder folder;
	struct rscope_counter_kind kind;
	struct rscope_meter meter;
	struct rscope_backoff backoff;
	bool listed; /* it was there at the latest look */
};

struct rscope_counter_files {
	RSCOPE_LIST(struct rscope_counter_file) files;
	struct rscope_backoff link_backoff;
	bool link_query_works;
};

/* Open folders, or negative where there is none. */
struct rscope_port_folders {
	int device;
	int port;
	bool first_port; /* it takes the counters of the device as a whole */
	bool restricted; /* its firmware refuses the PMA's link query */
};

/* Fills in port->counters and port->others. Returns 0 or -ENOMEM. */
int rscope_counter_files_read(struct rscope_counter_files *files,
			      const struct rscope_port_folders *folders, uint64_t now_ns,
			      struct rscope_port *port);

/* The device has gone. If it returns, it may have started again from zero. */
void rscope_counter_files_interrupt(struct rscope_counter_files *files);
