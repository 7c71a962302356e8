/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A QP that a process has put in the agent's hands, and that the kernel says is that process's. */
#pragma once

#include "model/host.h"
#include "proto/accounts.h"
#include "proto/control.h"
#include "util/error.h"

struct rscope_client;

struct rscope_enrolled {
	struct rscope_key key; /* as the packets that come to it have it */
	struct rscope_enrolment claim;
	const struct rscope_client *client;
	struct rscope_account *account;
	struct rscope_owner owner;
	uint32_t remote_qpn;
	uint32_t uid;
	unsigned int ifindex;
	char netdev[RSCOPE_NETDEV_NAME];
};

/* Checks qp->claim for qp->uid's process @pid, and fills in what the kernel knows of the QP. */
int rscope_verify_enrolment(struct rscope_enrolled *qp, uint32_t pid, struct rscope_error *error);

/* The same for a QP that need not have been connected yet, and so has no peer. */
int rscope_verify_owner(struct rscope_enrolled *qp, uint32_t pid, struct rscope_error *error);

/* False once the QP has gone without being withdrawn: its number may be given to somebody else. */
bool rscope_enrolment_holds(const struct rscope_enrolled *qp);
