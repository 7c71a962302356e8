/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The sender's dealings with its receivers: forming a group of them, and having them check it. */
#pragma once

#include "multicast.h"

struct host {
	const char *via;
	uint64_t enrolled;
	struct channel channel;
	bool gone;
};

struct team_member {
	struct host *host;
	uint64_t number; /* at its host */
	struct rscope_member_status status;
	uint64_t checked; /* the messages before this */
	struct answer found;
};

/* A group, with the messages that have gone to it. */
struct team {
	struct rc_device *device;
	struct rscope_multicast_group *group;
	struct ibv_mr *source;
	uint64_t slots; /* the messages of a turn, which lie side by side in every buffer */
	uint64_t first; /* of this turn */
	uint64_t completed;
	struct team_member members[RSCOPE_MAX_MEMBERS];
};

/* These two take the hosts of the command line. */
void meet_hosts(struct host *hosts);
void disconnect_hosts(struct host *hosts);

/* Enough for a group's requests by either method. */
uint64_t team_cq_entries(void);

/* Its members have joined when this returns, and the group is the caller's to start. */
void team_form(struct team *team, struct host *hosts, struct rc_device *device,
	       struct rscope_agent *agent, enum rscope_multicast_method method);
void team_free(struct team *team);

void team_begin_turn(struct team *team, uint64_t count);

/* Returns an errno, as the library does. */
int team_post(struct team *team, uint64_t message);

/* Sleeps for the next completion. Returns NULL if it is a success, and otherwise the trouble. */
const char *team_await(struct team *team);

/* Has each member check all that the completions, or the library, say that it has. */
void team_end_turn(struct team *team);
