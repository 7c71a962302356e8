/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Taking processes' connections and sheets, from any user, without ever waiting for one. */
#pragma once

#include "host/work/sheet.h"
#include "net/listener.h"

struct rscope_sender {
	int connection; /* -1 once it has hung up */
	int sheet;	/* -1 before its hello, and once it has ended */
	uid_t uid;
	uint64_t came_ns;
	uint64_t start; /* as rscope_thread_start() gives it */
	bool has_ended;
	struct rscope_sheet_copy copy;
};

struct rscope_senders {
	struct rscope_listener listener;
	uint64_t cookie; /* that a hello must have; 0 for the host's socket */
	RSCOPE_LIST(struct rscope_sender) all;
	uint64_t greeted;
	/* The latest to be refused for each reason, or 0. */
	uint32_t over_quota_pid;
	uint32_t other_version_pid;
};

void rscope_greet_senders(struct rscope_senders *senders);

/* Whether its process has ended, or has called exec. */
bool rscope_sender_has_left(struct rscope_senders *senders, struct rscope_sender *sender);

/* Closes its descriptors. Its copy stays. */
void rscope_end_sender(struct rscope_senders *senders, struct rscope_sender *sender);
