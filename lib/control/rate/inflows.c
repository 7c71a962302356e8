// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/rate/inflows.h"

#include <endian.h>

#include "control/socket/clients.h"

/* Several times in a grant's life, so that losing one or two changes nothing. */
#define RENEW_NS (RSCOPE_GRANT_LIFE_NS / 4)

#define CHECK_ANY_NS (20 * RSCOPE_MS)
#define CHECK_EACH_NS RSCOPE_SECOND

#define SLOWEST_ACKS 0.6 /* of the speed of processing */

struct process {
	struct rscope_consumer consumer;
	size_t qps;
};

struct inflow {
	struct rscope_enrolled qp;
	struct rscope_carc_qp law;
	struct process *process;
	int meter;	    /* negative if its packets pass no hook */
	uint64_t uncounted; /* what came before the meter began, as far as that has shown */
	uint64_t processed; /* in truth; the law's count includes loans */
	uint64_t reported;  /* as posted, by the sender's agent */
	struct {
		uint64_t ns;
		uint64_t credit;
		uint64_t rate;
		uint64_t arrived;
		uint8_t actuator;
		bool let_go;
	} granted;
	struct {
		uint64_t ns;
		uint64_t metered;
	} checked; /* that the QP is still its owner's */
	uint64_t grants;
	uint64_t throttled_ns;
	uint64_t receipt_ns;
	uint8_t remote_actuator;
	struct rscope_pacing_check acks;
};

void rscope_inflows_init(struct rscope_inflows *inflows, struct rscope_links *links,
			 struct rscope_channel *channel, uint64_t budget, bool dry_run)
{
	*inflows = (struct rscope_inflows){ .links = links,
					    .channel = channel,
					    .dry_run = dry_run,
					    .pool = { .full_budget = budget, .budget = budget } };
	rscope_hash_init(&inflows->all, sizeof(struct inflow));
	rscope_hash_init(&inflows->processes, sizeof(struct process));
}

void rscope_inflows_free(struct rscope_inflows *inflows)
{
	rscope_hash_clear(&inflows->all);
	rscope_hash_clear(&inflows->processes);
	free(inflows->by_claimant.items);
}

static bool covers_writes(const struct inflow *inflow)
{
	return inflow->qp.claim.roles & RSCOPE_RECEIVES_WRITES;
}

static struct rscope_key ack_key(const struct inflow *inflow)
{
	const struct rscope_key *own = &inflow->qp.key;

	return rscope_ack_rule_key(&own->dst, &own->src, own->id);
}

static void stop_pacing_acks(struct rscope_inflows *inflows, const struct inflow *inflow)
{
	struct rscope_key key = ack_key(inflow);

	if (inflow->granted.actuator != RSCOPE_BY_ACKS)
		return;
	rscope_meter_await_acks(inflows->links->programs, inflow->meter, 0);
	rscope_pacer_remove(inflows->links->programs, &key);
}

static struct process *join_process(struct rscope_inflows *inflows,
				    const struct rscope_enrolled *qp)
{
	struct rscope_key key = { .id = qp->owner.pid, .scope = qp->uid };
	struct process *process = rscope_hash_find_or_add(&inflows->processes, &key);

	if (process)
		process->qps++;
	return process;
}

static void leave_process(struct rscope_inflows *inflows, struct process *process)
{
	if (!--process->qps)
		rscope_hash_remove(&inflows->processes, process);
}

void rscope_inflows_remove(struct rscope_inflows *inflows, struct rscope_enrolled *qp)
{
	struct inflow *inflow = (struct inflow *)qp;

	stop_pacing_acks(inflows, inflow);
	if (inflow->meter >= 0)
		rscope_meter_close(inflows->links->programs, &qp->key, inflow->meter);
	leave_process(inflows, inflow->process);
	rscope_hash_remove(&inflows->all, inflow);
	inflows->changed = true;
}

int rscope_inflows_add(struct rscope_inflows *inflows, const struct rscope_enrolled *qp)
{
	struct inflow *inflow = rscope_hash_find(&inflows->all, &qp->key);
	struct process *process = join_process(inflows, qp);

	if (!process)
		return -ENOMEM;
	if (inflow)
		rscope_inflows_remove(inflows, &inflow->qp);
	inflow = rscope_hash_find_or_add(&inflows->all, &qp->key);
	if (!inflow) {
		leave_process(inflows, process);
		return -ENOMEM;
	}
	inflow->qp = *qp;
	inflow->process = process;
	inflow->law.consumer = &process->consumer;
	inflow->law.user = qp->uid;
	inflow->law.host = qp->key.src;
	/* It is not 0 if the process was running under an earlier agent. */
	inflow->uncounted = rscope_load(&qp->account->processed);
	inflow->law.arrived = inflow->law.processed = inflow->uncounted;
	inflow->law.last_arrived = inflow->law.last_processed = inflow->uncounted;
	inflow->law.backlog_uncertain = inflow->uncounted;
	inflow->meter = -1;
	if (rscope_links_see(inflows->links, qp->netdev))
		inflow->meter = rscope_meter_open(inflows->links->programs, &qp->key,
						  covers_writes(inflow));
	inflows->changed = true;
	return 0;
}

void rscope_inflows_take_receipt(struct rscope_inflows *inflows,
				 const struct rscope_peer_message *message, uint64_t now_ns)
{
	struct rscope_key key = { message->from, message->to, be32toh(message->receipt.qpn), 0 };
	struct inflow *inflow = rscope_hash_find(&inflows->all, &key);
	uint32_t actuator = be32toh(message->receipt.actuator);

	if (!inflow)
		return;
	inflow->receipt_ns = now_ns;
	inflow->remote_actuator =
		actuator == RSCOPE_BY_TC || actuator == RSCOPE_BY_POSTS ? actuator : 0;
	if (actuator == RSCOPE_BY_POSTS)
		inflow->reported = be64toh(message->receipt.posted);
}

static void count(const struct rscope_inflows *inflows, struct inflow *inflow)
{
	struct rscope_carc_qp *law = &inflow->law;
	uint64_t metered;

	/* In this order, so that nothing seems to be processed before it has arrived. */
	inflow->processed =
		rscope_max(inflow->processed, rscope_load(&inflow->qp.account->processed));
	law->processed = rscope_max(law->processed, inflow->processed);
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	law->arrived = rscope_max(law->arrived, inflow->reported);
	/* What the sender reports is counted from the QP's start. */
	law->backlog_uncertain &= !inflow->reported;
	/* Only one of a process's connections has its counters. */
	law->consumer->llc_misses =
		rscope_max(law->consumer->llc_misses, inflow->qp.client->misses.reading.total);
	law->enforced = inflow->granted.actuator != RSCOPE_UNENFORCED;
	if (inflow->meter < 0)
		return;
	metered = rscope_meter_read(inflows->links->programs, inflow->meter);
	law->undercounted = law->processed > metered + inflow->uncounted && !inflow->reported;
	if (law->undercounted)
		inflow->uncounted = law->processed - metered;
	law->arrived = rscope_max(law->arrived, metered + inflow->uncounted);
}

static enum rscope_actuator choose_actuator(const struct rscope_inflows *inflows,
					    struct inflow *inflow, uint64_t now_ns)
{
	if (inflows->dry_run)
		return RSCOPE_UNENFORCED;
	if (inflow->remote_actuator && now_ns - inflow->receipt_ns < RSCOPE_GRANT_LIFE_NS)
		return inflow->remote_actuator;
	if (inflow->meter >= 0 &&
	    rscope_links_could_pace(inflows->links, &inflow->qp.key.src, &inflow->acks, now_ns))
		return RSCOPE_BY_ACKS;
	return RSCOPE_UNENFORCED;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/* A grant is a message, so one goes only when the last no longer serves. */
static bool needs_grant(const struct inflow *inflow, uint64_t now_ns)
{
	const struct rscope_carc_qp *law = &inflow->law;
	uint64_t used = law->arrived - inflow->granted.arrived;
	uint64_t left = rscope_elapsed(used, inflow->granted.credit);

	if (now_ns - inflow->granted.ns >= RENEW_NS ||
	    law->consumer->let_go != inflow->granted.let_go)
		return true;
	if (law->consumer->let_go)
		return false;
	return distance(law->credit, left) > rscope_max(law->credit, left) / 4 ||
	       (!left && distance(law->rate, inflow->granted.rate) > inflow->granted.rate / 16);
}

static void send_grant(struct rscope_inflows *inflows, const struct inflow *inflow)
{
	struct rscope_peer_message message = { htobe32(RSCOPE_PEER_GRANT), inflow->qp.key.dst,
					       inflow->qp.key.src, .room = { 0 } };

	message.grant = (struct rscope_peer_grant){
		.qpn = htobe32(inflow->qp.key.id),
		.sender_qpn = htobe32(inflow->qp.remote_qpn),
		.credit = htobe64(inflow->law.credit),
		.rate = htobe64(inflow->law.rate),
		.tick_ns = htobe64(inflows->pool.tick_ns),
		.flags = htobe32(covers_writes(inflow) ? RSCOPE_GRANT_COVERS_WRITES : 0),
	};
	rscope_channel_send(inflows->channel, &message, inflow->qp.ifindex);
}

/*
 * A whole window's ACKs are given their times at once, and cannot be called back. At the law's
 * slowest, they would take long enough for a fast consumer to run dry.
 */
static uint64_t ack_rate(const struct rscope_carc_qp *law, uint64_t now_ns)
{
	if (now_ns < law->draining_until_ns || rscope_may_be_stuck(law->consumer))
		return law->rate;
	return rscope_max(law->rate, (uint64_t)(law->processing_rate * SLOWEST_ACKS));
}

static void pace_acks(struct rscope_inflows *inflows, const struct inflow *inflow, uint64_t now_ns)
{
	struct rscope_key key = ack_key(inflow);
	struct rscope_rule rule = { .meter = inflow->meter,
				    .grant = { .serial = now_ns,
					       .credit = inflow->law.credit,
					       .rate = ack_rate(&inflow->law, now_ns),
					       .expires_ns = now_ns + RSCOPE_GRANT_LIFE_NS } };

	rscope_pacer_set(inflows->links->programs, &key, &rule);
	rscope_meter_await_acks(inflows->links->programs, inflow->meter, inflow->qp.remote_qpn);
}

static void grant(struct rscope_inflows *inflows, struct inflow *inflow, uint64_t now_ns)
{
	enum rscope_actuator actuator = choose_actuator(inflows, inflow, now_ns);
	const struct rscope_carc_qp *law = &inflow->law;

	if (actuator == inflow->granted.actuator && !needs_grant(inflow, now_ns))
		return;
	if (actuator == RSCOPE_BY_ACKS)
		pace_acks(inflows, inflow, now_ns);
	else
		stop_pacing_acks(inflows, inflow);
	/* Even to a host that has not answered, since its agent may start at any time. */
	if (!inflows->dry_run)
		send_grant(inflows, inflow);
	inflow->granted =
		(__typeof__(inflow->granted)){ now_ns,	     law->credit, law->rate,
					       law->arrived, actuator,	  law->consumer->let_go };
	inflow->grants++;
	inflows->grants++;
}

/* What the consumer processes afterwards frees nothing until it has caught up. */
static void lend_if_stuck(struct inflow *inflow)
{
	if (inflow->law.enforced && rscope_load(&inflow->qp.account->stuck))
		inflow->law.processed = rscope_max(inflow->law.processed, inflow->law.arrived);
}

static void write_statement(const struct rscope_inflows *inflows, const struct inflow *inflow,
			    uint64_t elapsed_ns)
{
	struct rscope_statement *told = &inflow->qp.account->statement;
	enum rscope_actuator actuator = inflow->granted.actuator;

	if (inflow->law.arrived > rscope_load(&told->arrived))
		rscope_store(&told->actuators, rscope_load(&told->actuators) | 1U << actuator);
	if (actuator != RSCOPE_UNENFORCED && inflow->law.active && !inflow->law.credit)
		rscope_store(&told->throttled_ns, rscope_load(&told->throttled_ns) + elapsed_ns);
	rscope_store(&told->arrived, inflow->law.arrived);
	rscope_store(&told->actuator, actuator);
	rscope_store(&told->dry_run, inflows->dry_run);
}

/*
 * A user can destroy a QP without withdrawing it, and its meter then counts for whoever is given
 * the number next. The audit of all QPs is slow to come round, so those with arrivals go ahead of
 * it.
 */
static void check_an_owner(struct rscope_inflows *inflows, uint64_t now_ns)
{
	const struct rscope_programs *programs = inflows->links->programs;
	struct inflow *inflow, *due = NULL;

	if (now_ns - inflows->checked_ns < CHECK_ANY_NS)
		return;
	inflows->checked_ns = now_ns;
	rscope_hash_for_each(inflow, &inflows->all)
		if (inflow->meter >= 0 && (!due || inflow->checked.ns < due->checked.ns) &&
		    rscope_meter_read(programs, inflow->meter) != inflow->checked.metered)
			due = inflow;
	if (!due || now_ns - due->checked.ns < CHECK_EACH_NS)
		return;
	due->checked.ns = now_ns;
	due->checked.metered = rscope_meter_read(programs, due->meter);
	if (!rscope_enrolment_holds(&due->qp))
		rscope_inflows_remove(inflows, &due->qp);
}

static int by_user_and_host(const void *left, const void *right)
{
	const struct rscope_carc_qp *const *a = left, *const *b = right;

	return rscope_compare((*a)->user, (*b)->user)
		       ?: memcmp(&(*a)->host, &(*b)->host, sizeof((*a)->host));
}

static bool list_by_claimant(struct rscope_inflows *inflows)
{
	struct inflow *inflow;

	inflows->by_claimant.count = 0;
	rscope_hash_for_each(inflow, &inflows->all) {
		struct rscope_carc_qp **place = rscope_list_add(&inflows->by_claimant);

		if (!place)
			return false;
		*place = &inflow->law;
	}
	rscope_list_sort(&inflows->by_claimant, by_user_and_host);
	inflows->changed = false;
	return true;
}

uint64_t rscope_inflows_step(struct rscope_inflows *inflows, uint64_t now_ns)
{
	uint64_t elapsed_ns = now_ns - inflows->pool.stepped_ns;
	struct inflow *inflow;

	check_an_owner(inflows, now_ns);
	/* With no memory, grants lapse and traffic runs free until there is some. */
	if (inflows->changed && !list_by_claimant(inflows))
		return RSCOPE_SECOND;
	rscope_hash_for_each(inflow, &inflows->all) {
		if (inflow->law.active && !inflow->law.credit)
			inflow->throttled_ns += elapsed_ns;
		count(inflows, inflow);
		lend_if_stuck(inflow);
		write_statement(inflows, inflow, elapsed_ns);
	}
	rscope_carc_step(&inflows->pool, inflows->by_claimant.items, inflows->by_claimant.count,
			 now_ns);
	rscope_hash_for_each(inflow, &inflows->all)
		grant(inflows, inflow, now_ns);
	return inflows->all.count ? inflows->pool.tick_ns : UINT64_MAX;
}

int rscope_inflows_report(const struct rscope_inflows *inflows, struct rscope_control *control)
{
	const struct inflow *inflow;

	control->full_budget = inflows->pool.full_budget;
	control->budget = inflows->pool.budget;
	control->backlog = 0;
	control->llc_misses = inflows->pool.llc_misses;
	control->counts[RSCOPE_GRANTS_ISSUED] = inflows->grants;
	control->inflows.count = 0;
	rscope_hash_for_each(inflow, &inflows->all) {
		struct rscope_inflow *shown = rscope_list_add(&control->inflows);
		bool let_go = inflow->granted.let_go;

		if (!shown)
			return -ENOMEM;
		*shown = (struct rscope_inflow){
			.src = inflow->qp.key.src,
			.dst = inflow->qp.key.dst,
			.qpn = inflow->qp.key.id,
			.actuator = inflow->granted.actuator,
			.active = inflow->law.active,
			.let_go = let_go,
			.owner = inflow->qp.owner,
			.share = inflow->law.share,
			.backlog = rscope_elapsed(inflow->processed, inflow->law.arrived),
			.credit = let_go ? 0 : inflow->granted.credit,
			.rate = let_go ? 0 : inflow->granted.rate,
			.processing_rate = (uint64_t)inflow->law.processing_rate,
			.arrived_bytes = inflow->law.arrived,
			.processed_bytes = inflow->processed,
			.grants = inflow->grants,
			.throttled_ns = inflow->throttled_ns,
		};
		control->backlog += shown->backlog;
	}
	return 0;
}
