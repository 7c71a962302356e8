/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Which host wrote each line of some recordings. */
#pragma once

#include "source/recording/parts.h"

#define RSCOPE_MAX_RECORDED_HOSTS 1024

struct rscope_host_lines {
	struct rscope_recorded_host about; /* its name, its file and its breaks */
	rscope_line_list lines;
	struct rscope_line newest; /* with the latest GID that any line had */
	uint64_t start_ns;
	size_t breaks;
};

typedef RSCOPE_LIST(struct rscope_host_lines) rscope_host_lines_list;

/* Moves the lines of @parts into @hosts, which are in the order of their names. */
int rscope_tell_hosts_apart(struct rscope_recording_parts *parts, rscope_host_lines_list *hosts,
			    struct rscope_error *error);
void rscope_free_host_lines(rscope_host_lines_list *hosts);
