// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/rate/outflows.h"

#include <endian.h>

#include "util/clock.h"

#define RECEIPT_NS (RSCOPE_GRANT_LIFE_NS / 5)
#define FORGET_AFTER_NS (5 * RSCOPE_SECOND)
#define LONGEST_TICK_NS (100 * RSCOPE_MS)

/* Its key is that of its rule. */
struct outflow {
	struct rscope_key local; /* the sending QP's, as an enrolment has it */
	struct rscope_grant grant;
	uint64_t granted_ns;
	uint64_t grants;
	uint64_t tick_ns;
	struct rscope_pacing_check route;
	uint8_t actuator;
	bool used; /* something has been sent under its grants */
	struct {
		uint64_t ns;
		uint64_t posted;
		uint8_t actuator;
	} told;
};

void rscope_outflows_init(struct rscope_outflows *outflows, struct rscope_links *links,
			  struct rscope_channel *channel, bool dry_run)
{
	*outflows =
		(struct rscope_outflows){ .links = links, .channel = channel, .dry_run = dry_run };
	rscope_hash_init(&outflows->all, sizeof(struct outflow));
	rscope_hash_init(&outflows->holders, sizeof(struct rscope_enrolled));
}

void rscope_outflows_free(struct rscope_outflows *outflows)
{
	rscope_hash_clear(&outflows->all);
	rscope_hash_clear(&outflows->holders);
}

int rscope_outflows_add_holder(struct rscope_outflows *outflows, const struct rscope_enrolled *qp)
{
	struct rscope_enrolled *holder = rscope_hash_find_or_add(&outflows->holders, &qp->key);

	if (!holder)
		return -ENOMEM;
	*holder = *qp;
	return 0;
}

void rscope_outflows_remove_holder(struct rscope_outflows *outflows, struct rscope_enrolled *qp)
{
	rscope_hash_remove(&outflows->holders, qp);
}

/* Any user may name a sender in a grant, so the sender must be connected to the QP that grants. */
static struct rscope_enrolled *holder_of(const struct rscope_outflows *outflows,
					 const struct outflow *outflow)
{
	struct rscope_enrolled *holder = rscope_hash_find(&outflows->holders, &outflow->local);

	return holder && holder->remote_qpn == rscope_hash_key(outflow)->id ? holder : NULL;
}

static struct rscope_account *account_of(const struct rscope_outflows *outflows,
					 const struct outflow *outflow)
{
	const struct rscope_enrolled *holder = holder_of(outflows, outflow);

	return holder ? holder->account : NULL;
}

/* A holder whose QP has gone would take the grants of whoever has been given its number. */
static void check_holder(struct rscope_outflows *outflows, const struct outflow *outflow)
{
	struct rscope_enrolled *holder = holder_of(outflows, outflow);

	if (holder && !rscope_enrolment_holds(holder))
		rscope_outflows_remove_holder(outflows, holder);
}

static uint64_t posted(const struct rscope_account *account, const struct outflow *outflow)
{
	return rscope_load(&account->posted[RSCOPE_COMPLETING]) +
	       (outflow->grant.covers_writes ? rscope_load(&account->posted[RSCOPE_SILENT]) : 0);
}

/* On a hardware NIC no hook sees packets arrive, so this is all that the receiver knows of them. */
static void tell_receiver(struct rscope_outflows *outflows, struct outflow *outflow,
			  uint64_t now_ns)
{
	const struct rscope_account *account = account_of(outflows, outflow);
	struct rscope_peer_message message = { htobe32(RSCOPE_PEER_RECEIPT), outflow->local.dst,
					       outflow->local.src, .room = { 0 } };
	uint64_t bytes = account ? posted(account, outflow) : 0;

	if (outflow->told.ns && now_ns - outflow->told.ns < RECEIPT_NS &&
	    outflow->told.posted == bytes && outflow->told.actuator == outflow->actuator)
		return;
	message.receipt =
		(struct rscope_peer_receipt){ htobe32(rscope_hash_key(outflow)->id),
					      htobe32(outflow->actuator), htobe64(bytes) };
	rscope_channel_send(outflows->channel, &message, 0);
	outflow->told = (__typeof__(outflow->told)){ now_ns, bytes, outflow->actuator };
}

static enum rscope_actuator enforce(struct rscope_outflows *outflows, struct outflow *outflow,
				    uint64_t now_ns)
{
	struct rscope_account *account = account_of(outflows, outflow);
	const struct rscope_key *key = rscope_hash_key(outflow);

	if (outflows->dry_run)
		return RSCOPE_UNENFORCED;
	if (account) {
		rscope_publish_grant(account, &outflow->grant);
		return RSCOPE_BY_POSTS;
	}
	if (rscope_links_could_pace(outflows->links, &key->dst, &outflow->route, now_ns) &&
	    !rscope_pacer_set(outflows->links->programs, key,
			      &(struct rscope_rule){ .grant = outflow->grant }))
		return RSCOPE_BY_TC;
	return RSCOPE_UNENFORCED;
}

static void stop_pacing(struct rscope_outflows *outflows, const struct outflow *outflow)
{
	if (outflow->actuator == RSCOPE_BY_TC)
		rscope_pacer_remove(outflows->links->programs, rscope_hash_key(outflow));
}

static struct rscope_pacing pacing_of(const struct rscope_outflows *outflows,
				      const struct outflow *outflow)
{
	const struct rscope_account *account = account_of(outflows, outflow);

	if (outflow->actuator == RSCOPE_BY_TC)
		return rscope_pacer_read(outflows->links->programs, rscope_hash_key(outflow));
	if (!account)
		return (struct rscope_pacing){ .bytes = outflow->told.posted };
	return (struct rscope_pacing){ .bytes = posted(account, outflow),
				       .delayed_packets = rscope_load(&account->held_posts),
				       .throttled_ns = rscope_load(&account->held_ns) };
}

static void forget(struct rscope_outflows *outflows, struct outflow *outflow)
{
	stop_pacing(outflows, outflow);
	rscope_hash_remove(&outflows->all, outflow);
}

/*
 * A user of any other host can have grants sent here, for QPs that nothing here sends to. So that
 * those cannot keep out the rest, the oldest unused one gives way.
 */
static bool make_room(struct rscope_outflows *outflows)
{
	struct outflow *outflow;

	if (outflows->all.count < RSCOPE_MAX_CREDITED)
		return true;
	rscope_hash_for_each(outflow, &outflows->all) {
		outflow->used = outflow->used || pacing_of(outflows, outflow).bytes;
		if (!outflow->used) {
			forget(outflows, outflow);
			return true;
		}
	}
	return false;
}

void rscope_outflows_take_grant(struct rscope_outflows *outflows,
				const struct rscope_peer_message *message, uint64_t now_ns)
{
	const struct rscope_peer_grant *grant = &message->grant;
	struct rscope_key key =
		rscope_rule_key(RSCOPE_RULE_GRANT, &message->from, be32toh(grant->qpn));
	struct outflow *outflow = rscope_hash_find(&outflows->all, &key);
	enum rscope_actuator actuator;

	if (!outflow && make_room(outflows))
		outflow = rscope_hash_find_or_add(&outflows->all, &key);
	if (!outflow)
		return;
	outflow->local =
		(struct rscope_key){ message->from, message->to, be32toh(grant->sender_qpn), 0 };
	outflow->grant = (struct rscope_grant){
		.serial = now_ns,
		.credit = be64toh(grant->credit),
		.rate = rscope_min(be64toh(grant->rate), RSCOPE_MAX_RATE),
		.expires_ns = now_ns + RSCOPE_GRANT_LIFE_NS,
		.covers_writes = be32toh(grant->flags) & RSCOPE_GRANT_COVERS_WRITES,
	};
	if (!outflow->grants)
		check_holder(outflows, outflow);
	outflow->granted_ns = now_ns;
	outflow->tick_ns = rscope_min(be64toh(grant->tick_ns), LONGEST_TICK_NS);
	outflow->grants++;
	outflows->grants++;
	actuator = enforce(outflows, outflow, now_ns);
	if (actuator != RSCOPE_BY_TC)
		stop_pacing(outflows, outflow);
	outflow->actuator = actuator;
	tell_receiver(outflows, outflow, now_ns);
}

uint64_t rscope_outflows_step(struct rscope_outflows *outflows, uint64_t now_ns)
{
	uint64_t tick_ns = UINT64_MAX;
	struct outflow *outflow;

	if (!outflows->holders.count)
		return tick_ns;
	rscope_hash_for_each(outflow, &outflows->all) {
		if (outflow->actuator != RSCOPE_BY_POSTS ||
		    !rscope_grant_binds(&outflow->grant, now_ns))
			continue;
		tell_receiver(outflows, outflow, now_ns);
		tick_ns = rscope_min(tick_ns, outflow->tick_ns);
	}
	return tick_ns;
}

void rscope_outflows_sweep(struct rscope_outflows *outflows, uint64_t now_ns)
{
	struct outflow *outflow;

	rscope_hash_for_each(outflow, &outflows->all) {
		if (rscope_elapsed(outflow->granted_ns, now_ns) < FORGET_AFTER_NS)
			continue;
		forget(outflows, outflow);
	}
}

int rscope_outflows_report(const struct rscope_outflows *outflows, struct rscope_control *control)
{
	const struct outflow *outflow;

	control->counts[RSCOPE_GRANTS_RECEIVED] = outflows->grants;
	control->outflows.count = 0;
	rscope_hash_for_each(outflow, &outflows->all) {
		struct rscope_outflow *shown = rscope_list_add(&control->outflows);
		bool binds = rscope_grant_binds(&outflow->grant, rscope_clock(CLOCK_MONOTONIC));
		bool let_go = outflow->grant.rate == RSCOPE_MAX_RATE;

		if (!shown)
			return -ENOMEM;
		*shown = (struct rscope_outflow){
			.dst = rscope_hash_key(outflow)->dst,
			.qpn = rscope_hash_key(outflow)->id,
			.actuator = binds ? outflow->actuator : RSCOPE_UNENFORCED,
			.let_go = let_go,
			.credit = let_go ? 0 : outflow->grant.credit,
			.rate = let_go ? 0 : outflow->grant.rate,
			.grants = outflow->grants,
			.pacing = pacing_of(outflows, outflow),
		};
	}
	return 0;
}
