// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Who may ask for what on the control socket, and doing it. */
#include "control/parts.h"
#include "util/clock.h"

#define QPS_FOR_A_USER (RSCOPE_MAX_CREDITED / 2)
#define ALL_ROLES (RSCOPE_RECEIVES | RSCOPE_RECEIVES_WRITES | RSCOPE_HOLDS_POSTS)
#define AUDITS_AT_A_TIME 8

static int share_accounts(struct rscope_client *client, int passed, struct rscope_error *words)
{
	if (client->accounts)
		return rscope_fail(words, EEXIST,
				   "this connection has shared its accounts already");
	client->accounts = rscope_map_shared(passed, sizeof(*client->accounts));
	if (!client->accounts)
		return rscope_fail(
			words, EINVAL,
			"the accounts must be a memfd of %zu bytes, sealed against shrinking and growing",
			sizeof(*client->accounts));
	return 0;
}

/* Withdraws, in every role, the QPs that @chosen picks. */
static void withdraw_if(struct rscope_control_parts *parts,
			bool (*chosen)(const struct rscope_enrolled *qp, void *context),
			void *context)
{
	struct rscope_enrolled *qp;

	rscope_hash_for_each(qp, &parts->inflows.all)
		if (chosen(qp, context))
			rscope_inflows_remove(&parts->inflows, qp);
	rscope_hash_for_each(qp, &parts->outflows.holders)
		if (chosen(qp, context))
			rscope_outflows_remove_holder(&parts->outflows, qp);
	rscope_hash_for_each(qp, &parts->offers.all)
		if (chosen(qp, context))
			rscope_offers_remove(&parts->offers, qp);
	rscope_hash_for_each(qp, &parts->groups.all)
		if (qp->client && chosen(qp, context))
			rscope_groups_remove(&parts->groups, qp);
}

static bool has_account(const struct rscope_enrolled *qp, void *account)
{
	return account && qp->account == account;
}

static bool has_client(const struct rscope_enrolled *qp, void *client)
{
	return qp->client == client;
}

struct audit {
	size_t position;
	size_t first;
};

static bool fails_audit(const struct rscope_enrolled *qp, void *context)
{
	struct audit *audit = context;

	return audit->position++ - audit->first < AUDITS_AT_A_TIME && !rscope_enrolment_holds(qp);
}

void rscope_audit_enrolments(struct rscope_control_parts *parts)
{
	struct audit audit = { 0, parts->audited };

	withdraw_if(parts, fails_audit, &audit);
	parts->audited += AUDITS_AT_A_TIME;
	if (parts->audited >= audit.position)
		parts->audited = 0;
}

static bool has_room(const struct rscope_hash *enrolled, const struct rscope_client *client)
{
	const struct rscope_enrolled *qp;
	size_t same_user = 0;

	rscope_hash_for_each(qp, enrolled)
		same_user += qp->uid == client->peer.uid;
	return enrolled->count < RSCOPE_MAX_CREDITED &&
	       (same_user < QPS_FOR_A_USER || rscope_client_is_operator(client));
}

static int refuse_quota(struct rscope_error *words)
{
	return rscope_fail(words, EDQUOT,
			   "the agent controls %d QPs for a user, and %d in all; close some",
			   QPS_FOR_A_USER, RSCOPE_MAX_CREDITED);
}

static struct rscope_account *account_of(const struct rscope_client *client,
					 const struct rscope_enrolment *claim)
{
	return client->accounts && claim->account < RSCOPE_MAX_ACCOUNTS
		       ? &client->accounts->all[claim->account]
		       : NULL;
}

static int enrol(struct rscope_control_parts *parts, struct rscope_client *client,
		 const struct rscope_enrolment *claim, struct rscope_error *words)
{
	struct rscope_enrolled qp = { .claim = *claim,
				      .client = client,
				      .account = account_of(client, claim),
				      .uid = client->peer.uid };
	bool receives = claim->roles & (RSCOPE_RECEIVES | RSCOPE_RECEIVES_WRITES);
	bool holds = claim->roles & RSCOPE_HOLDS_POSTS;
	int err;

	if (!qp.account || !claim->roles || claim->roles & ~ALL_ROLES)
		return rscope_fail(words, EINVAL, "an enrolment needs a shared account and a role");
	err = rscope_verify_enrolment(&qp, client->peer.pid, words);
	if (err)
		return err;
	withdraw_if(parts, has_account, qp.account);
	if ((receives && !has_room(&parts->inflows.all, client)) ||
	    (holds && !has_room(&parts->outflows.holders, client)))
		return refuse_quota(words);
	if ((receives && rscope_inflows_add(&parts->inflows, &qp)) ||
	    (holds && rscope_outflows_add_holder(&parts->outflows, &qp))) {
		withdraw_if(parts, has_account, qp.account);
		return rscope_out_of_memory(words);
	}
	if (receives)
		rscope_misses_follow(&parts->misses, &parts->clients, client);
	return 0;
}

static int make_table(struct rscope_control_parts *parts, const struct rscope_client *client,
		      struct rscope_exchange *exchange)
{
	struct rscope_error *words = &exchange->words;
	int fd, err = rscope_table_quota_check(&parts->table_quota, client->peer.uid, words);

	if (err)
		return err;
	fd = rscope_offers_make_table(&parts->offers, &exchange->request.offer, words);
	if (fd < 0)
		return fd;
	err = rscope_table_quota_charge(&parts->table_quota, fd, client->peer.uid, words);
	if (err)
		close(fd);
	else
		exchange->returned = fd;
	return err;
}

static int offer_table(struct rscope_offers *offers, const struct rscope_client *client,
		       struct rscope_exchange *exchange)
{
	const struct rscope_offer_request *request = &exchange->request.offer;
	struct rscope_enrolled qp = { .claim = request->qp,
				      .client = client,
				      .uid = client->peer.uid };
	int err = rscope_verify_enrolment(&qp, client->peer.pid, &exchange->words);

	if (err)
		return err;
	if (!has_room(&offers->all, client))
		return refuse_quota(&exchange->words);
	return rscope_offers_add(offers, &qp, request, exchange->passed, &exchange->words);
}

int rscope_refuse_listing(const char *what, struct rscope_error *words)
{
	return rscope_fail(
		words, EACCES,
		"only root and members of the agent's group may see %s; use sudo, or join that group (by default rdmascope)",
		what);
}

static int get_limit(struct rscope_limits *limits, uint32_t index, struct rscope_reply *reply)
{
	if (!index) {
		rscope_links_inspect(limits->links);
		rscope_limits_judge(limits, rscope_clock(CLOCK_MONOTONIC));
	}
	if (index >= limits->all.count)
		return -ENOENT;
	reply->limit = rscope_limits_show(limits, index);
	return 0;
}

static int change_limits(struct rscope_limits *limits, const struct rscope_client *client,
			 const struct rscope_request *request, struct rscope_reply *reply,
			 struct rscope_error *words)
{
	if (!rscope_client_is_operator(client))
		return rscope_fail(
			words, EPERM,
			"only root and the agent's own user may change limits; use sudo");
	if (request->kind == RSCOPE_SET_LIMIT)
		return rscope_limits_set(limits, &request->limit, rscope_clock(CLOCK_MONOTONIC),
					 words);
	reply->count = rscope_limits_clear(limits, &request->limit);
	return 0;
}

static int answer(void *context, struct rscope_client *client, struct rscope_exchange *exchange)
{
	const struct rscope_request *request = &exchange->request;
	struct rscope_reply *reply = &exchange->reply;
	struct rscope_error *words = &exchange->words;
	struct rscope_control_parts *parts = context;

	switch (request->kind) {
	case RSCOPE_SHARE_ACCOUNTS:
		return share_accounts(client, exchange->passed, words);
	case RSCOPE_ENROL:
		return enrol(parts, client, &request->enrolment, words);
	case RSCOPE_WITHDRAW:
		withdraw_if(parts, has_account, account_of(client, &request->enrolment));
		return 0;
	case RSCOPE_SET_LIMIT:
	case RSCOPE_CLEAR_LIMITS:
		return change_limits(&parts->limits, client, request, reply, words);
	case RSCOPE_GET_LIMIT:
		if (!client->sees_all)
			return rscope_refuse_listing("limits", words);
		return get_limit(&parts->limits, request->limit.index, reply);
	case RSCOPE_MAKE_TABLE:
		return make_table(parts, client, exchange);
	case RSCOPE_OFFER_TABLE:
		return offer_table(&parts->offers, client, exchange);
	case RSCOPE_REVOKE_OFFER:
		rscope_offers_revoke(&parts->offers, client, request->offer.tag);
		return 0;
	case RSCOPE_CREATE_GROUP:
	case RSCOPE_DELETE_GROUP:
	case RSCOPE_GET_GROUP:
	case RSCOPE_GET_MEMBER:
	case RSCOPE_INVITE_AGAIN:
	case RSCOPE_READMIT:
		return rscope_answer_for_groups(parts, client, exchange);
	default:
		return rscope_fail(words, EOPNOTSUPP,
				   "the agent is older than the library that asks; upgrade it");
	}
}

static void on_disconnect(void *context, struct rscope_client *client)
{
	withdraw_if(context, has_client, client);
	rscope_control_free(&client->listed);
}

const struct rscope_client_ops rscope_request_ops = { answer, on_disconnect };
