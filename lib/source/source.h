/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where packets come from, this host, captures, a recording or an agent, as something that yields
 * snapshots. */
#pragma once

#include "source/collect/collector.h"
#include "source/live/hooks.h"

/* A time on the wall clock, or one counted from the first packet or the program's start. */
struct rscope_moment {
	enum {
		RSCOPE_UNSET,
		RSCOPE_ABSOLUTE,
		RSCOPE_RELATIVE
	} kind;
	uint64_t ns;
};

/* In nanoseconds since the epoch, given those of the start. @unset stands for no moment. */
static inline uint64_t rscope_moment_ns(struct rscope_moment moment, uint64_t start_ns,
					uint64_t unset)
{
	if (moment.kind == RSCOPE_UNSET)
		return unset;
	return moment.kind == RSCOPE_RELATIVE ? start_ns + moment.ns : moment.ns;
}

struct rscope_history;
struct rscope_keeper;
struct rscope_record;

/* Is shown each frame of a capture as the engine gets it, in the reader's thread. */
struct rscope_tap {
	void (*see)(void *context, const struct rscope_record *record); /* or NULL */
	void *context;
};

struct rscope_host_options {
	const char *sysfs;
	bool own_sysfs; /* its netdevs are this network namespace's, so they can be hooked */
	bool no_tracing;
	struct rscope_keeper *keeper; /* of the verbs hooks, if it had to be started early */
	bool llc;
	bool traces;		    /* listen for traced programs */
	const char *llc_references; /* NULL for the default */
	const char *llc_misses;
};

/* Files if there are any, else an agent if one is named, else this host. */
struct rscope_source_options {
	struct rscope_hook_options hooks;
	const char *const *files;
	size_t file_count;
	const char *agent_socket;
	bool no_hooks;	   /* only what the host itself knows is wanted */
	bool line_by_line; /* a recording gives a line a refresh, and not just the sum at its end */
	struct rscope_host_options host;
	struct rscope_engine_options engine;
	struct rscope_collector_options collector;
	struct rscope_tap tap;
	struct rscope_history *history; /* for files to fill, or NULL. No flow may then retire. */
	struct rscope_moment since;
	struct rscope_moment until;
	bool verbose;
};

struct rscope_source;

struct rscope_source_ops {
	/* Sets the snapshot's times, and calls rscope_source_collect(). */
	int (*refresh)(struct rscope_source *source, struct rscope_error *error);
	/* Optional, as is progress. After this, no packet is counted. */
	void (*stop)(struct rscope_source *source);
	double (*progress)(const struct rscope_source *source);
	void (*release)(struct rscope_source *source);
};

struct rscope_source {
	const struct rscope_source_ops *ops;
	struct rscope_snapshot snapshot;
	struct rscope_collector collector;
	const struct rscope_kernel *kernel; /* NULL unless there are hooks */
	int done_fd; /* readable once the capture or the time window has ended */
};

/*
 * Live hooks start at once: waiting for options->since is left to the caller. @options must outlast
 * the source, which follows any change to its interfaces and its idle time.
 */
int rscope_source_open(const struct rscope_source_options *options, struct rscope_source **source,
		       struct rscope_error *error);

/* Brings source->snapshot up to date. Once the source is done, that is the same as finishing. */
int rscope_source_refresh(struct rscope_source *source, struct rscope_error *error);

/* Stops observing, and takes the last snapshot. */
int rscope_source_finish(struct rscope_source *source, struct rscope_error *error);

bool rscope_source_is_done(const struct rscope_source *source);

/* From 0 to 1, or negative if there is no telling. */
double rscope_source_progress(const struct rscope_source *source);

void rscope_source_close(struct rscope_source *source);

/* Whether the file starts as the agent's JSON Lines do. A pipe is never taken for one. */
bool rscope_is_recording(const char *path);

/* For the kinds of source. They set *@source first, and it is closed if they then fail. */
int rscope_open_live(const struct rscope_source_options *options, struct rscope_source **source,
		     struct rscope_error *error);
int rscope_open_playback(const struct rscope_source_options *options, struct rscope_source **source,
			 struct rscope_error *error);
int rscope_open_recording(const struct rscope_source_options *options,
			  struct rscope_source **source, struct rscope_error *error);
int rscope_open_remote(const struct rscope_source_options *options, struct rscope_source **source,
		       struct rscope_error *error);
int rscope_source_collect(struct rscope_source *source, struct rscope_error *error);
