/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The groups that this host sends to: setting them up, keeping them standing, and their news. */
#pragma once

#include "control/channel.h"
#include "control/enrolled.h"
#include "control/multicast/replicas.h"
#include "model/filter.h"

struct rscope_groups {
	struct rscope_replicas *replicas;
	struct rscope_channel *channel;
	struct rscope_prefix
		range;		/* of the addresses that any user may give a group; or no bits */
	struct rscope_hash all; /* by id; each value starts with its struct rscope_enrolled */
	uint32_t last_id;
	uint64_t due_ns;
	uint64_t relieved_until_ns; /* by when the last agent's must be claimed */
	bool changed;		    /* so that the next step is wanted at once */
};

void rscope_groups_init(struct rscope_groups *groups, struct rscope_replicas *replicas,
			struct rscope_channel *channel, const struct rscope_prefix *range);

/* Also closes those that are left. */
void rscope_groups_free(struct rscope_groups *groups);

/* Takes over the mapped @page, unless it fails. A group that lasts has no client in @sender. */
int rscope_groups_add(struct rscope_groups *groups, const struct rscope_enrolled *sender,
		      bool by_operator, const struct rscope_group_plan *plan,
		      struct rscope_group_page *page, struct rscope_error *error);

/* NULL if there is none. */
struct rscope_enrolled *rscope_groups_find(const struct rscope_groups *groups, uint32_t id);
void rscope_groups_remove(struct rscope_groups *groups, struct rscope_enrolled *sender);

/* These two are for the group's owner, and return 0 or a negative errno. */
int rscope_groups_invite_again(struct rscope_groups *groups, struct rscope_enrolled *sender,
			       bool by_operator, const struct rscope_member_request *request,
			       struct rscope_error *error);
int rscope_groups_readmit(struct rscope_groups *groups, struct rscope_enrolled *sender,
			  uint32_t index, struct rscope_error *error);

/* Writes down those that are open and forgets them, leaving their replicators at work. */
void rscope_groups_hand_over(struct rscope_groups *groups, struct rscope_handover *handover);
void rscope_groups_restore(struct rscope_groups *groups, struct rscope_handover *handover);

/* As rscope_groups_add(), for a page that the last agent had. If it fails, the page says why. */
int rscope_groups_resume(struct rscope_groups *groups, const struct rscope_enrolled *sender,
			 struct rscope_group_page *page, struct rscope_error *error);

/* A status, a consent or a readmission. */
void rscope_groups_hear(struct rscope_groups *groups, const struct rscope_peer_message *message,
			uint64_t now_ns);

/* Returns how soon it is wanted again, or UINT64_MAX. */
uint64_t rscope_groups_step(struct rscope_groups *groups, uint64_t now_ns);

/*
 * Lists @owner's; or with NULL all, and those that this host replicates for others. These two
 * return 0 or -ENOMEM.
 */
int rscope_groups_list(const struct rscope_groups *groups, const uid_t *owner,
		       struct rscope_control *control);

/* Lists all, with a group's id in the place of each QP number that it can be reached at. */
int rscope_groups_export(const struct rscope_groups *groups, struct rscope_control *control);

/* At a member: answers if the QP that another host asks about is connected as it says. */
void rscope_give_consent(struct rscope_channel *channel,
			 const struct rscope_peer_message *question);
