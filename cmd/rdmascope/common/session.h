/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A source that is open, and the signals that end it. Closing it removes the hooks. */
#pragma once

#include "command.h"
#include "model/history/history.h"

/* Something to attend to while waiting for a tick. */
struct watcher {
	int fd;
	void (*ready)(void *context); /* NULL if there is none */
	void *context;
};

#define SESSION_WATCHERS 2

struct session {
	struct rscope_source *source;
	struct rscope_history history; /* for a page */
	struct rscope_ring *ring;      /* of a capture's latest frames, or NULL */
	int stop_fd;
	uint64_t tick_ns;
	uint64_t warnings_shown;
	struct watcher watchers[SESSION_WATCHERS];
};

/* From here on, signals that would end the program make stop_fd readable instead. @settings must
 * outlast the session. */
int session_open(struct session *session, struct settings *settings, struct rscope_error *error);

/* The same, but it asks the agent if one is running, and the settings allow. */
int session_open_best(struct session *session, struct settings *settings,
		      struct rscope_error *error);

void session_close(struct session *session);

/* Waits until @interval_ns after the previous tick. Returns false at a signal or the source's end.
 */
bool session_tick(struct session *session, uint64_t interval_ns);

/* LLC counters take two descriptors for each CPU and each thread, as does a traced process. */
void allow_more_files(void);

/* Says that @news happened to a finding at @ns, on standard error. */
void tell_finding(const struct rscope_snapshot *snapshot, const struct rscope_finding *finding,
		  const char *news, uint64_t ns);

/* After a refresh of a live source. Files fill the history themselves. */
void session_note_history(struct session *session, const struct settings *settings);

/* Prints the source's warnings that have not been printed yet. */
void session_show_warnings(struct session *session);

/* Ends the session with its report on standard output and any page, and returns the exit status. */
int session_report(struct session *session, const struct settings *settings);

/* The same for a snapshot that has no session. */
int print_report(const struct rscope_snapshot *snapshot, const struct settings *settings);

/* Returns a descriptor that is readable once a signal would have ended the program. */
int catch_signals(const struct command *command);
