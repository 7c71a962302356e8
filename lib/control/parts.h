/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the controller is made of, and what the control socket's requests do to it. */
#pragma once

#include <sys/un.h>

#include "control/controller.h"
#include "control/indirect/offers.h"
#include "control/indirect/table_quota.h"
#include "control/multicast/groups.h"
#include "control/rate/inflows.h"
#include "control/rate/limits.h"
#include "control/rate/misses.h"
#include "control/rate/outflows.h"
#include "control/socket/clients.h"

struct rscope_control_parts {
	struct rscope_links links;
	struct rscope_limits limits;
	struct rscope_channel channel;
	struct rscope_inflows inflows;
	struct rscope_outflows outflows;
	struct rscope_offers offers;
	struct rscope_table_quota table_quota;
	struct rscope_replicas replicas;
	struct rscope_groups groups;
	struct rscope_clients clients;
	struct rscope_misses misses;
	size_t audited;
	char socket_path[sizeof(((struct sockaddr_un *)0)->sun_path)];
};

/* They start as zeroes. Close them even after a failure. */
int rscope_parts_open(struct rscope_control_parts *parts,
		      const struct rscope_control_options *options, struct rscope_error *error);
void rscope_parts_close(struct rscope_control_parts *parts);

/* Offers and groups outlast a clean restart: see handover.h. Take over once the programs are on. */
void rscope_parts_take_over(struct rscope_control_parts *parts);
void rscope_parts_hand_over(struct rscope_control_parts *parts);

/* For a message from another agent, which the channel has admitted. */
void rscope_parts_receive(struct rscope_control_parts *parts,
			  const struct rscope_peer_message *message, uint64_t now_ns);

/* Renews the programs' lease, and forgets what has lapsed. */
void rscope_parts_housekeeping(struct rscope_control_parts *parts, uint64_t now_ns);

/* Returns 0 or -ENOMEM. */
int rscope_parts_report(struct rscope_control_parts *parts, struct rscope_control *control);

/* Their context is the parts. */
extern const struct rscope_client_ops rscope_request_ops;

int rscope_answer_for_groups(struct rscope_control_parts *parts, struct rscope_client *client,
			     struct rscope_exchange *exchange);

/* For a client that may not see @what. Returns a negative errno. */
int rscope_refuse_listing(const char *what, struct rscope_error *words);

/* Checks the next few enrolments against the kernel again, and withdraws those that fail. */
void rscope_audit_enrolments(struct rscope_control_parts *parts);
