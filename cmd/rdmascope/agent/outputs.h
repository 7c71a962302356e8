/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where the agent's snapshots go: its files, its page of metrics, its log and its socket. */
#pragma once

#include "../common/command.h"
#include "file.h"
#include "format/prometheus/ledger.h"
#include "model/history/listing.h"
#include "net/http.h"

#define FILE_KINDS 3

struct outputs {
	const struct settings *settings;
	const struct rscope_snapshot *snapshot;
	uint64_t events_logged;
	uint64_t earlier_updates_ns[2]; /* the latest first */
	struct rscope_ledger ledger;
	struct rscope_flow_listing listing;
	struct agent_file *files[FILE_KINDS];
	struct rscope_http *http; /* or NULL */
};

/* Refuses a bad address, and settings under which one file would spoil another. */
int outputs_check(const struct settings *settings, struct rscope_error *error);

/* Starts to serve HTTP, if that was asked for. */
int outputs_open(struct outputs *outputs, struct rscope_error *error);

/* Hands every file its update, and waits for none. Returns 0 or a negative errno. */
int outputs_update(struct outputs *outputs, struct rscope_error *error);

/* Whether the only output is standard output, whose reader has gone. */
bool outputs_are_unread(const struct outputs *outputs);

/* Waits while files move, but hardly once @stop_fd is readable. Returns whether all are whole. */
bool outputs_finish(struct outputs *outputs, int stop_fd);

/* Callbacks whose context is the outputs. */
void outputs_log_finding(const struct rscope_finding *finding, const char *news, uint64_t ns,
			 void *outputs);
int outputs_write_for_client(FILE *out, const void *outputs);
