/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The TCP connection on which two hosts set a benchmark up. A peer that goes away ends the run. */
#pragma once

#include "util/text.h"

/* How long a peer may take over what it should do at once. */
#define PATIENCE_NS (30 * RSCOPE_SECOND)
#define NO_DEADLINE UINT64_MAX

struct channel {
	int fd;
	struct rscope_addr local;
	struct rscope_text peer;
};

/* A benchmark numbers its own from FIRST_OWN_KIND. */
enum message_kind {
	HELLO = 1,
	QP_ADDRESS,
	CLOCK_READING,
	BYTES,
	FIRST_OWN_KIND = 16,
};

/* Says on standard error that it listens, and returns once @count peers have come. */
void channel_accept(struct channel *channels, size_t count);
void channel_connect(struct channel *channel, const char *host);

/* A message is a struct of nothing but uint64_t, at most 16 of them. It may be empty. */
void channel_send(const struct channel *channel, unsigned int kind, const void *message,
		  size_t bytes);
void channel_receive_by(const struct channel *channel, unsigned int kind, void *message,
			size_t bytes, uint64_t deadline_ns);
void channel_receive(const struct channel *channel, unsigned int kind, void *message, size_t bytes);

/* For a run that outlasts a peer: these return an errno if it has gone or is too late. */
int channel_try_send(const struct channel *channel, unsigned int kind, const void *message,
		     size_t bytes);
int channel_try_receive(const struct channel *channel, unsigned int kind, void *message,
			size_t bytes, uint64_t deadline_ns);

/* For what has a byte order of its own. */
void channel_send_bytes(const struct channel *channel, const void *data, size_t bytes);
void channel_receive_bytes(const struct channel *channel, void *data, size_t bytes);

/* Whether a message has begun to arrive. */
bool channel_has_message(const struct channel *channel);

/* What both hosts' monotonic clocks said at one moment. */
struct clock_pair {
	uint64_t ours_ns;
	uint64_t theirs_ns;
	uint64_t error_ns; /* at most */
};

/* One end compares while the other shows. */
struct clock_pair channel_compare_clocks(const struct channel *channel);
void channel_show_clock(const struct channel *channel);

/* Our time for a time of theirs. Two comparisons that enclose it take drift out too. */
uint64_t our_time(const struct clock_pair *before, const struct clock_pair *after,
		  uint64_t theirs_ns);
