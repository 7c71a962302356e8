// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The control socket's requests about groups. */
#include <sys/mman.h>

#include "control/parts.h"
#include "net/route.h"

/* A list of every group and member takes two megabytes. */
#define LISTS_FOR_A_USER 16

/* An operator may name a QP of any process, or of a NIC that this host only stands in for. */
static int take_on_trust(struct rscope_enrolled *sender, const struct rscope_group_plan *plan,
			 struct rscope_error *words)
{
	const struct rscope_addr *toward =
		rscope_addr_is_unspecified(&plan->address) ? &plan->replicator : &plan->address;
	struct rscope_route route;

	if (sender->claim.qpn <= RSCOPE_CM_QPN || sender->claim.qpn > RSCOPE_24_BITS)
		return rscope_fail(words, EINVAL, "a group needs the number of the sender's QP");
	if (rscope_addr_is_unspecified(toward))
		return rscope_fail(words, EINVAL, "a group needs an address or a replicator");
	if (rscope_route_to(toward, &route) || !route.has_source)
		return rscope_fail(words, ENETUNREACH, "there is no route to %s; check the address",
				   rscope_addr_text(toward).s);
	sender->client = NULL;
	sender->key.id = sender->claim.qpn;
	sender->key.dst =
		rscope_addr_is_unspecified(&sender->claim.peer) ? route.source : sender->claim.peer;
	memcpy(sender->netdev, route.netdev, sizeof(sender->netdev));
	return 0;
}

static int create(struct rscope_groups *groups, const struct rscope_client *client,
		  struct rscope_exchange *exchange)
{
	struct rscope_group_page *page = rscope_map_shared(exchange->passed, sizeof(*page));
	struct rscope_enrolled sender = { .claim = exchange->request.enrolment,
					  .client = client,
					  .uid = client->peer.uid };
	bool by_operator = rscope_client_is_operator(client);
	struct rscope_error *words = &exchange->words;
	struct rscope_group_plan plan;
	int err;

	if (!page)
		return rscope_fail(
			words, EINVAL,
			"a group must be a memfd of %zu bytes, sealed against shrinking and growing; upgrade librdmascope to the agent's release",
			sizeof(*page));
	plan = page->plan;
	/* The owner can still write to the page, so the compiler must not go back to it. */
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (!(plan.flags & RSCOPE_PLAN_LASTS))
		err = rscope_verify_owner(&sender, client->peer.pid, words);
	else if (by_operator)
		err = take_on_trust(&sender, &plan, words);
	else
		err = rscope_fail(
			words, EPERM,
			"only root and the agent's own user may make such a group; use sudo");
	if (!err && rscope_load(&page->id))
		err = rscope_groups_resume(groups, &sender, page, words);
	else if (!err)
		err = rscope_groups_add(groups, &sender, by_operator, &plan, page, words);
	if (err)
		munmap(page, sizeof(*page));
	return err;
}

static int delete_group(struct rscope_groups *groups, const struct rscope_client *client,
			uint32_t id, struct rscope_error *words)
{
	struct rscope_enrolled *sender = rscope_groups_find(groups, id);

	if (!sender)
		return rscope_fail(words, ENOENT,
				   "this host has no group %u; 'rdmascope group list' has the ids",
				   id);
	if (sender->client != client && !rscope_client_is_operator(client))
		return rscope_fail(words, EPERM, "group %u is not yours; use sudo", id);
	rscope_groups_remove(groups, sender);
	return 0;
}

static int change_member(struct rscope_groups *groups, const struct rscope_client *client,
			 struct rscope_exchange *exchange)
{
	const struct rscope_member_request *request = &exchange->request.member;
	struct rscope_enrolled *sender = rscope_groups_find(groups, request->group);

	if (!sender || sender->client != client)
		return rscope_fail(&exchange->words, ENOENT,
				   "this connection has no group %u; make a new one",
				   request->group);
	if (exchange->request.kind == RSCOPE_READMIT)
		return rscope_groups_readmit(groups, sender, request->index, &exchange->words);
	return rscope_groups_invite_again(groups, sender, rscope_client_is_operator(client),
					  request, &exchange->words);
}

static bool may_start_list(const struct rscope_clients *clients,
			   const struct rscope_client *requester)
{
	size_t lists = 0;

	rscope_list_for_each(client, &clients->all)
		lists += (*client)->peer.uid == requester->peer.uid &&
			 (*client)->listed.groups.count;
	return lists < LISTS_FOR_A_USER || rscope_client_is_operator(requester);
}

static int start_list(struct rscope_control_parts *parts, struct rscope_client *client,
		      struct rscope_error *words)
{
	struct rscope_control *listed = &client->listed;

	rscope_control_free(listed);
	if (!may_start_list(&parts->clients, client))
		return rscope_fail(words, EDQUOT,
				   "a user may read %d lists of groups at once; try again",
				   LISTS_FOR_A_USER);
	if (rscope_groups_list(&parts->groups, client->sees_all ? NULL : &client->peer.uid, listed))
		return rscope_out_of_memory(words);
	return client->sees_all || listed->groups.count
		       ? 0
		       : rscope_refuse_listing("other users' groups, and you have none", words);
}

static int get_group(struct rscope_control_parts *parts, struct rscope_client *client,
		     struct rscope_exchange *exchange)
{
	uint32_t index = exchange->request.index;
	int err = index ? 0 : start_list(parts, client, &exchange->words);

	if (err)
		return err;
	if (index >= client->listed.groups.count)
		return -ENOENT;
	exchange->reply.group = client->listed.groups.items[index];
	return 0;
}

static int get_member(struct rscope_client *client, struct rscope_exchange *exchange)
{
	uint32_t index = exchange->request.index;

	if (index < client->listed.members.count) {
		exchange->reply.member = client->listed.members.items[index];
		return 0;
	}
	rscope_control_free(&client->listed);
	/* The end of a partial list says that it is one. */
	if (!client->sees_all)
		rscope_refuse_listing("other users' groups, so these are only your own",
				      &exchange->words);
	return -ENOENT;
}

int rscope_answer_for_groups(struct rscope_control_parts *parts, struct rscope_client *client,
			     struct rscope_exchange *exchange)
{
	switch (exchange->request.kind) {
	case RSCOPE_CREATE_GROUP:
		return create(&parts->groups, client, exchange);
	case RSCOPE_DELETE_GROUP:
		return delete_group(&parts->groups, client, exchange->request.index,
				    &exchange->words);
	case RSCOPE_INVITE_AGAIN:
	case RSCOPE_READMIT:
		return change_member(&parts->groups, client, exchange);
	case RSCOPE_GET_GROUP:
		return get_group(parts, client, exchange);
	default:
		return get_member(client, exchange);
	}
}
