// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A replicator's side of readmission: it copies to a branch again, from the next message on. */
#include <errno.h>

#include "control/multicast/hops.h"
#include "control/multicast/replica.h"

static void start_merge_at(struct rscope_merge *merge, const struct rscope_peer_readmission *told)
{
	*merge = (struct rscope_merge){ .packets = merge->packets };
	rscope_merge_start(merge, be32toh(told->psn) & RSCOPE_24_BITS);
}

static int rekey(struct rscope_replicas *replicas, struct replica *replica, uint32_t index,
		 const struct rscope_peer_branch *branch)
{
	int responses = replicas->links->programs->group_responses;
	struct rscope_key key = response_key(replica, index);

	bpf_map_delete_elem(responses, &key);
	replica->order.branches[index] = *branch;
	key = response_key(replica, index);
	return bpf_map_update_elem(responses, &key,
				   &(struct rscope_group_place){ replica->place, index }, BPF_ANY);
}

/* A replicator below keeps the sender's PSNs and count of messages. */
static bool leads_to_replicator(const struct replica *replica,
				const struct rscope_peer_branch *branch)
{
	return be32toh(branch->qpn) >= RSCOPE_VIRTUAL_QPNS && branch->rkey == replica->order.rkey;
}

/* The sender is between messages and posts none meanwhile, so the merge may be written whole. */
static int revive(struct rscope_replicas *replicas, struct replica *replica,
		  const struct rscope_peer_readmission *asked, struct rscope_merge *merge)
{
	struct rscope_route_entry *route = route_of(replicas, replica);
	uint32_t index = asked->index, qpn = be32toh(asked->branch.qpn);
	bool is_replicator = leads_to_replicator(replica, &asked->branch);
	struct rscope_branch *branch = &route->branches[index];
	uint64_t messages = be64toh(asked->messages);
	struct rscope_error why;
	int err;

	*branch = (struct rscope_branch){
		.address = asked->branch.address,
		.qpn = qpn,
		.psn_offset =
			is_replicator ? 0 : be32toh(asked->branch.psn) - (uint32_t)merge->sent,
		.rkey = be32toh(asked->branch.rkey),
		.base = be64toh(asked->branch.base),
	};
	merge->branches[index] =
		(struct rscope_branch_state){ .expected = merge->sent,
					      .messages = messages,
					      .copies = merge->branches[index].copies,
					      .first_message = is_replicator ? 0 : messages };
	err = rscope_find_hop(&branch->address, &branch->hop, &why)
		      ?: rekey(replicas, replica, index, &asked->branch);
	err = err
		      ?: bpf_map_update_elem(replicas->links->programs->merges, &replica->place,
					     merge, BPF_F_LOCK);
	if (err)
		return err;
	route->at_xdp = route->at_xdp && rscope_find_ports(replicas->links, route, replica->keyed);
	__atomic_store_n(&route->live, route->live | 1U << index, __ATOMIC_RELEASE);
	return 0;
}

static enum rscope_order_state readmit(struct rscope_replicas *replicas, struct replica *replica,
				       struct rscope_peer_readmission *asked)
{
	uint32_t live = route_of(replicas, replica)->live, index = asked->index;
	bool is_known = replica->order.branches[index].peer_qpn == asked->branch.peer_qpn;
	bool is_done = is_known && live >> index & 1;
	struct rscope_merge merge = { 0 };
	int err;

	/* That QP may have had packets, and would take new ones with their PSNs for duplicates. */
	if (is_known && !is_done && !leads_to_replicator(replica, &asked->branch))
		return RSCOPE_ORDER_REFUSED;
	read_merge(replicas, replica, &merge);
	if (asked->is_told && !live)
		start_merge_at(&merge, asked);
	else if (!live || !rscope_merge_is_idle(&merge) ||
		 (asked->is_told && (merge.sent & RSCOPE_24_BITS) != be32toh(asked->psn)))
		return RSCOPE_ORDER_WAITS;
	asked->psn = htobe32(merge.sent & RSCOPE_24_BITS);
	if (!asked->is_told)
		asked->messages = htobe64(merge.branches[rscope_slowest(&merge, live)].messages);
	err = is_done ? 0 : revive(replicas, replica, asked, &merge);
	if (err)
		return err == -EAGAIN ? RSCOPE_ORDER_WAITS : RSCOPE_ORDER_REFUSED;
	return RSCOPE_ORDER_INSTALLED;
}

void rscope_replicas_readmit(struct rscope_replicas *replicas,
			     const struct rscope_peer_message *message,
			     struct rscope_peer_message *reply)
{
	const struct rscope_peer_readmission *asked = &message->readmission;
	struct rscope_key key = { message->from, asked->address, be32toh(asked->qpn), 0 };
	struct replica *replica = rscope_hash_find(&replicas->all, &key);
	enum rscope_order_state state = RSCOPE_ORDER_REFUSED;

	*reply = (struct rscope_peer_message){ htobe32(RSCOPE_PEER_READMITTED), message->to,
					       message->from, .readmission = *asked };
	if (replica && replica->order.group == asked->group && asked->index < replica->keyed)
		state = readmit(replicas, replica, &reply->readmission);
	reply->readmission.state = state;
}
