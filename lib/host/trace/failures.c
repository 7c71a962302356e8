// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/trace/failures.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char *const verb_names[RSCOPE_TRACED_VERBS] = {
	[RSCOPE_OPEN_DEVICE] = "open_device",
	[RSCOPE_ALLOC_PD] = "alloc_pd",
	[RSCOPE_REG_MR] = "reg_mr",
	[RSCOPE_REREG_MR] = "rereg_mr",
	[RSCOPE_REG_DMABUF_MR] = "reg_dmabuf_mr",
	[RSCOPE_ALLOC_MW] = "alloc_mw",
	[RSCOPE_CREATE_CQ] = "create_cq",
	[RSCOPE_CREATE_SRQ] = "create_srq",
	[RSCOPE_CREATE_QP] = "create_qp",
	[RSCOPE_MODIFY_QP] = "modify_qp",
	[RSCOPE_CREATE_AH] = "create_ah",
	[RSCOPE_ATTACH_MCAST] = "attach_mcast",
};

void rscope_failures_init(struct rscope_failures *failures)
{
	*failures = (struct rscope_failures){ 0 };
	rscope_hash_init(&failures->verbs, sizeof(struct rscope_failed_verb));
	rscope_hash_init(&failures->connects, sizeof(struct rscope_failed_connect));
}

void rscope_failures_clear(struct rscope_failures *failures)
{
	rscope_hash_clear(&failures->verbs);
	rscope_hash_clear(&failures->connects);
}

/* Both kinds of failure start with their attempts. The latest one's figures are kept. */
static void count(struct rscope_failures *failures, struct rscope_hash *list,
		  const struct rscope_attempts *latest, const char *likeness)
{
	struct rscope_key key =
		rscope_text_key("%u %s %s %s %s", latest->owner.pid, latest->owner.command,
				latest->device, rscope_qp_peer_text(&latest->peer).s, likeness);
	struct rscope_attempts *kept = rscope_hash_find(list, &key);
	uint64_t earlier = kept ? kept->count : 0,
		 first_ns = kept ? kept->first_ns : latest->first_ns;

	if (!kept && list->count == RSCOPE_KEPT_FAILURES) {
		kept = rscope_hash_next(list, NULL);
		failures->forgotten++;
	}
	if (kept)
		rscope_hash_remove(list, kept);
	kept = rscope_hash_find_or_add(list, &key);
	if (!kept) {
		failures->forgotten++;
		return;
	}
	memcpy(kept, latest, list->value_size);
	kept->count += earlier;
	kept->first_ns = first_ns;
}

static bool is_on_purpose(const struct rscope_record *record)
{
	const struct rscope_traced_attributes *asked = &record->attributes;

	/* Teardown moves a QP to ERR or RESET whatever has become of it, and ignores the result. */
	if (asked->mask & RSCOPE_ATTR_STATE &&
	    (asked->state == RSCOPE_QPS_ERR || asked->state == RSCOPE_QPS_RESET))
		return true;
	/* So libraries ask whether a feature is there: NCCL registers the dma-buf -1, for one. */
	return record->status == EOPNOTSUPP || record->status == EPROTONOSUPPORT ||
	       (record->status == EBADF && record->code == RSCOPE_REG_DMABUF_MR);
}

static void explain_pinning(struct rscope_failed_verb *verb, const struct rscope_failed_step *step)
{
	uint64_t page = sysconf(_SC_PAGESIZE);
	uint64_t pages = step->asked_bytes / page +
			 (step->address % page + step->asked_bytes % page + page - 1) / page;

	verb->asked_bytes = step->asked_bytes;
	verb->pinned_bytes = step->pinned_pages * page;
	if (step->error == EFAULT) {
		verb->cause = RSCOPE_CAUSE_BAD_ADDRESS;
	} else if ((step->error == EPERM && !step->limit_bytes) ||
		   (step->error == ENOMEM && step->limit_bytes != UINT64_MAX &&
		    step->pinned_pages + pages > step->limit_bytes / page)) {
		verb->cause = RSCOPE_CAUSE_MEMLOCK;
		verb->limit_bytes = step->limit_bytes;
	}
}

static enum rscope_verb_cause neighbour_cause(const struct rscope_failed_step *step)
{
	if (rscope_addr_is_ipv4(&step->source) != rscope_addr_is_ipv4(&step->destination) ||
	    (rscope_addr_is_link_local(&step->source) &&
	     !rscope_addr_is_link_local(&step->destination)))
		return RSCOPE_CAUSE_GID_MISMATCH;
	if (step->error == ENETUNREACH || step->error == EHOSTUNREACH)
		return RSCOPE_CAUSE_NO_ROUTE;
	return step->error == ETIMEDOUT ? RSCOPE_CAUSE_NO_NEIGHBOUR : RSCOPE_CAUSE_UNKNOWN;
}

static void explain(struct rscope_failed_verb *verb, const struct rscope_failed_step *step)
{
	if (step->has_gid_index) {
		verb->has_gid_index = true;
		verb->gid_index = step->gid_index;
		verb->attempts.peer.address = step->destination;
	}
	if (step->step == RSCOPE_PINNING)
		explain_pinning(verb, step);
	else if (step->step == RSCOPE_FINDING_NEIGHBOUR)
		verb->cause = neighbour_cause(step);
	else if (step->step == RSCOPE_CHECKING_MASK)
		verb->cause = RSCOPE_CAUSE_BAD_MASK;
	else if (step->step == RSCOPE_FINDING_GID && step->error == ENODATA)
		verb->cause = RSCOPE_CAUSE_EMPTY_GID;
}

void rscope_note_failed_verb(struct rscope_failures *failures, const struct rscope_record *record,
			     const struct rscope_attempts *who)
{
	struct rscope_failed_verb verb = { .attempts = *who, .error = record->status };
	const struct rscope_traced_attributes *asked = &record->attributes;
	bool of_module = !who->owner.pid && *who->owner.command;
	struct rscope_text likeness;

	if (record->code >= RSCOPE_TRACED_VERBS || !verb_names[record->code] ||
	    is_on_purpose(record))
		return;
	snprintf(verb.verb, sizeof(verb.verb), "%s_%s", of_module ? "ib" : "ibv",
		 verb_names[record->code]);
	if (asked->mask & RSCOPE_ATTR_AV && asked->address_type == RSCOPE_AH_ROCE)
		verb.attempts.peer.address = asked->dgid;
	else if (asked->mask & RSCOPE_ATTR_AV && asked->dlid)
		rscope_addr_set_lid(&verb.attempts.peer.address, asked->dlid);
	explain(&verb, &record->failure);
	snprintf(likeness.s, sizeof(likeness.s), "%u %u %u %u", record->code, verb.error,
		 verb.cause, verb.gid_index);
	count(failures, &failures->verbs, &verb.attempts, likeness.s);
}

static bool is_same_try(const struct rscope_attempts *one, const struct rscope_attempts *other)
{
	return one->owner.pid == other->owner.pid &&
	       !strcmp(one->owner.command, other->owner.command) &&
	       one->peer.service_port == other->peer.service_port &&
	       rscope_addr_equal(&one->peer.address, &other->peer.address);
}

void rscope_note_failed_connect(struct rscope_failures *failures,
				const struct rscope_failed_connect *failed)
{
	struct rscope_failed_connect *earlier;
	struct rscope_text likeness;

	/* Failures that a success has closed are not this outage's, and must not date it. */
	rscope_hash_for_each(earlier, &failures->connects)
		if (earlier->connected_ns && is_same_try(&earlier->attempts, &failed->attempts))
			rscope_hash_remove(&failures->connects, earlier);
	snprintf(likeness.s, sizeof(likeness.s), "%u %u %u", failed->outcome, failed->reject_reason,
		 failed->error);
	count(failures, &failures->connects, &failed->attempts, likeness.s);
}

void rscope_note_connected(struct rscope_failures *failures, const struct rscope_attempts *who)
{
	struct rscope_failed_connect *failed;

	rscope_hash_for_each(failed, &failures->connects)
		if (!failed->connected_ns && is_same_try(&failed->attempts, who))
			failed->connected_ns = who->last_ns;
}

int rscope_show_failures(const struct rscope_failures *failures, struct rscope_host *host)
{
	const struct rscope_failed_connect *connect;
	const struct rscope_failed_verb *verb;

	host->failed_verbs.count = host->failed_connects.count = 0;
	rscope_hash_for_each(verb, &failures->verbs) {
		if (!rscope_list_add(&host->failed_verbs))
			return -ENOMEM;
		host->failed_verbs.items[host->failed_verbs.count - 1] = *verb;
	}
	rscope_hash_for_each(connect, &failures->connects) {
		if (!rscope_list_add(&host->failed_connects))
			return -ENOMEM;
		host->failed_connects.items[host->failed_connects.count - 1] = *connect;
	}
	return 0;
}
