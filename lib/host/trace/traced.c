// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/trace/traced.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <string.h>

#include "host/owners/process.h"
#include "host/owners/rdma_netlink.h"

/* A record, with its text defused and its owner worked out. */
struct news {
	struct rscope_record record;
	struct rscope_attempts who;
};

/* The kernel numbers them as libibverbs does. Those that every healthy job raises are left out. */
static const struct {
	const char *name;
	enum rscope_fatal_event fatal;
} async_events[] = {
	[IBV_EVENT_CQ_ERR] = { "IBV_EVENT_CQ_ERR", RSCOPE_EVENT_CQ_ERR },
	[IBV_EVENT_QP_FATAL] = { "IBV_EVENT_QP_FATAL", RSCOPE_EVENT_QP_FATAL },
	[IBV_EVENT_QP_REQ_ERR] = { "IBV_EVENT_QP_REQ_ERR", RSCOPE_EVENT_QP_REQ_ERR },
	[IBV_EVENT_QP_ACCESS_ERR] = { "IBV_EVENT_QP_ACCESS_ERR", RSCOPE_EVENT_QP_ACCESS_ERR },
	[IBV_EVENT_SQ_DRAINED] = { .name = "IBV_EVENT_SQ_DRAINED" },
	[IBV_EVENT_PATH_MIG] = { .name = "IBV_EVENT_PATH_MIG" },
	[IBV_EVENT_PATH_MIG_ERR] = { .name = "IBV_EVENT_PATH_MIG_ERR" },
	[IBV_EVENT_DEVICE_FATAL] = { .name = "IBV_EVENT_DEVICE_FATAL" },
	[IBV_EVENT_PORT_ACTIVE] = { .name = "IBV_EVENT_PORT_ACTIVE" },
	[IBV_EVENT_PORT_ERR] = { .name = "IBV_EVENT_PORT_ERR" },
	[IBV_EVENT_LID_CHANGE] = { .name = "IBV_EVENT_LID_CHANGE" },
	[IBV_EVENT_PKEY_CHANGE] = { .name = "IBV_EVENT_PKEY_CHANGE" },
	[IBV_EVENT_SM_CHANGE] = { .name = "IBV_EVENT_SM_CHANGE" },
	[IBV_EVENT_CLIENT_REREGISTER] = { .name = "IBV_EVENT_CLIENT_REREGISTER" },
};

/* The work items in which NVMe-oF's host and target give up on a connection that has failed. */
static const char *const recoveries[] = { "nvme_rdma_error_recovery_work", "blk_mq_timeout_work",
					  "nvmet_fatal_error_handler" };

void rscope_traced_init(struct rscope_traced *traced)
{
	*traced = (struct rscope_traced){ 0 };
	rscope_traced_qps_init(&traced->qps);
	rscope_failures_init(&traced->failures);
	rscope_timeline_init(&traced->timeline);
}

void rscope_traced_clear(struct rscope_traced *traced)
{
	rscope_traced_qps_clear(&traced->qps);
	rscope_failures_clear(&traced->failures);
	rscope_timeline_clear(&traced->timeline);
}

static void read_owner(const struct rscope_traced_owner *noted, struct rscope_owner *owner)
{
	char line[sizeof(noted->cgroup) + 8] = "0::/";
	size_t length = strlen("0::");

	if (!noted->is_module && *noted->name) {
		for (size_t i = rscope_min(noted->levels, RSCOPE_CGROUP_LEVELS); i--;)
			length += snprintf(line + length, sizeof(line) - length, "/%.95s",
					   noted->cgroup[i]);
		rscope_parse_cgroups(line, owner);
	}
	/* With a name and no PID, a process of another namespace would pass for a module. */
	if (!noted->is_module && !noted->pid)
		return;
	owner->pid = noted->pid;
	snprintf(owner->command, sizeof(owner->command), "%.31s", noted->name);
	rscope_defuse(owner->command);
}

static struct rscope_happening happening(const struct news *news, const char *kind,
					 const char *topic)
{
	return (struct rscope_happening){ news->record.ns,  kind,	    topic,
					  news->who.device, news->who.port, &news->who.owner };
}

static void take_overrun(struct rscope_traced *traced, const struct news *news)
{
	uint64_t cq = news->record.send_cq;
	struct rscope_traced_qp *qp;

	if (cq == traced->overrun_cq &&
	    rscope_elapsed(traced->overrun_ns, news->record.ns) < RSCOPE_SECOND)
		return;
	traced->overrun_cq = cq;
	traced->overrun_ns = news->record.ns;
	rscope_hash_for_each(qp, &traced->qps.live)
		if (qp->send_cq == cq || qp->recv_cq == cq)
			rscope_end_traced_qp(qp, RSCOPE_EVENT_CQ_ERR, news->record.ns);
}

static void take_async_event(struct rscope_traced *traced, struct news *news)
{
	const struct rscope_record *record = &news->record;
	const char *name = record->code < RSCOPE_ARRAY_SIZE(async_events)
				   ? async_events[record->code].name
				   : NULL;
	struct rscope_happening what = happening(news, "async", name);
	struct rscope_traced_qp *qp;

	if (!name)
		return;
	if (record->kind == RSCOPE_DEVICE_EVENT) {
		what.port = record->code == IBV_EVENT_DEVICE_FATAL ? 0 : what.port;
		rscope_timeline_add(&traced->timeline, &what, "the device reports %s", name);
	} else if (record->kind == RSCOPE_CQ_EVENT) {
		take_overrun(traced, news);
		rscope_timeline_add(&traced->timeline, &what, "%s: a CQ of %s overran", name,
				    rscope_owner_text(&news->who.owner).s);
	} else if ((qp = rscope_trace_qp(&traced->qps, record, &news->who.owner))) {
		if (async_events[record->code].fatal)
			rscope_end_traced_qp(qp, async_events[record->code].fatal, record->ns);
		rscope_timeline_add(&traced->timeline, &what, "%s on %s", name,
				    rscope_qp_text(&qp->row).s);
	}
}

static bool is_recovery(const struct rscope_record *record)
{
	if (!(record->attributes.mask & RSCOPE_ATTR_STATE) ||
	    record->attributes.state != RSCOPE_QPS_ERR)
		return false;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(recoveries); i++)
		if (!strncmp(record->work, recoveries[i], strlen(recoveries[i])))
			return true;
	return false;
}

static void take_modification(struct rscope_traced *traced, const struct news *news)
{
	struct rscope_traced_qp *qp =
		rscope_trace_qp(&traced->qps, &news->record, &news->who.owner);
	struct rscope_happening what = happening(news, "connection-lost", "");

	/* A host also recovers when its target hangs up, as one does that hears nothing more. */
	if (!qp || !is_recovery(&news->record) || qp->row.fatal_event)
		return;
	rscope_end_traced_qp(qp, RSCOPE_EVENT_RECOVERY, news->record.ns);
	rscope_timeline_add(&traced->timeline, &what,
			    "%s was given up after an error, a timeout or the peer's hanging up",
			    rscope_qp_text(&qp->row).s);
}

/* A user names the QP of a cm_id, and can name anybody's. */
static struct rscope_traced_qp *qp_of_cm_id(const struct rscope_traced *traced,
					    const struct rscope_attempts *who)
{
	struct rscope_traced_qp *qp =
		who->qpn ? rscope_find_traced_qp(&traced->qps, who->device, who->qpn) : NULL;

	if (!qp || qp->row.owner.pid != who->owner.pid || !rscope_owner_is_known(&who->owner) ||
	    !rscope_owner_is_known(&qp->row.owner))
		return NULL;
	/* The core names itself as the maker of a module's QP. */
	if (!who->owner.pid)
		qp->row.owner = who->owner;
	return qp;
}

static void take_cm_failure(struct rscope_traced *traced, const struct news *news,
			    const char *subject)
{
	const struct rscope_record *record = &news->record;
	struct rscope_failed_connect failed = { .attempts = news->who,
						.outcome = RSCOPE_CONNECT_ERROR,
						.error = record->status < 0 ? -record->status : 0 };
	struct rscope_text detail = { "" };
	struct rscope_happening what;

	if (record->code == RSCOPE_CM_REJECTED) {
		failed.outcome = RSCOPE_CONNECT_REJECTED;
		failed.reject_reason = rscope_max(record->status, 0);
	} else if (record->code == RSCOPE_CM_UNREACHABLE) {
		/* A positive status is a SIDR reply's, and so an answer. */
		failed.outcome =
			record->status > 0 ? RSCOPE_CONNECT_REJECTED : RSCOPE_CONNECT_UNANSWERED;
	} else if (record->code != RSCOPE_CM_CONNECT_ERROR) {
		failed.outcome = RSCOPE_CONNECT_NO_ADDRESS;
	}
	if (failed.reject_reason)
		snprintf(detail.s, sizeof(detail.s), " (reason %u)", failed.reject_reason);
	else if (failed.error)
		snprintf(detail.s, sizeof(detail.s), " (%s)",
			 strerrordesc_np((int)failed.error) ?: "?");
	what = happening(news, "connect-failed", rscope_connect_outcome_name(failed.outcome));
	rscope_timeline_add(&traced->timeline, &what, "%s: connection %s%s", subject,
			    failed.outcome == RSCOPE_CONNECT_ERROR ? "failed" : what.topic,
			    detail.s);
	/* A server has done nothing wrong when a client gives up half-way. */
	if (record->role != RSCOPE_CM_PASSIVE)
		rscope_note_failed_connect(&traced->failures, &failed);
}

static void take_connection(struct rscope_traced *traced, const struct news *news,
			    struct rscope_traced_qp *qp, const char *subject)
{
	bool is_passive = news->record.role == RSCOPE_CM_PASSIVE;
	struct rscope_happening what =
		happening(news, "connect", is_passive ? "accepted" : "connected");

	/* iWARP's CM moves the QP inside the driver. */
	if (qp && news->record.is_iwarp) {
		snprintf(qp->row.state, sizeof(qp->row.state), "%s",
			 rscope_qp_state_name(RSCOPE_QPS_RTS));
		qp->row.times.rts_ns = news->record.ns;
	}
	if (!is_passive)
		rscope_note_connected(&traced->failures, &news->who);
	rscope_timeline_add(&traced->timeline, &what, "%s: %s", subject, what.topic);
}

static struct rscope_qp_text cm_subject(const struct rscope_attempts *who)
{
	struct rscope_local_qp qp = { .qpn = who->qpn, .owner = who->owner, .peer = who->peer };
	struct rscope_qp_text text;

	if (who->qpn)
		return rscope_qp_text(&qp);
	snprintf(text.s, sizeof(text.s), "%s with %s", rscope_owner_text(&who->owner).s,
		 rscope_qp_peer_text(&who->peer).s);
	return text;
}

static void take_cm_event(struct rscope_traced *traced, struct news *news)
{
	const struct rscope_record *record = &news->record;
	struct rscope_traced_qp *qp = qp_of_cm_id(traced, &news->who);
	struct rscope_qp_peer *peer = &news->who.peer;
	struct rscope_qp_ends ends = { 0 };
	struct rscope_happening what;

	rscope_read_end(&record->local, &ends.local, &ends.local_port);
	rscope_read_end(&record->remote, &ends.remote, &ends.remote_port);
	peer->address = ends.remote;
	if (record->role == RSCOPE_CM_PASSIVE)
		peer->service_port = ends.local_port;
	else if (record->role == RSCOPE_CM_ACTIVE || record->code != RSCOPE_CM_DISCONNECTED)
		peer->service_port = ends.remote_port;
	/* A UD QP has no one peer. */
	if (qp && !qp->has_cm_peer && strcmp(qp->row.type, "UD") != 0 &&
	    rscope_peer_is_known(peer)) {
		qp->row.peer = *peer;
		qp->has_cm_peer = true;
	}
	if (record->code == RSCOPE_CM_ESTABLISHED || record->code == RSCOPE_CM_CONNECT_RESPONSE) {
		take_connection(traced, news, qp, cm_subject(&news->who).s);
	} else if (record->code == RSCOPE_CM_DISCONNECTED) {
		what = happening(news,
				 record->status == -ETIMEDOUT ? "connection-lost" : "disconnect",
				 "closed");
		rscope_timeline_add(
			&traced->timeline, &what, "%s: disconnected%s", cm_subject(&news->who).s,
			record->status == -ETIMEDOUT ? ", with no answer from the peer" : "");
	} else {
		take_cm_failure(traced, news, cm_subject(&news->who).s);
	}
}

void rscope_traced_add(struct rscope_traced *traced, const void *bytes, size_t size)
{
	const struct rscope_owned_record *owned = bytes;
	struct rscope_record *record;
	struct news news;

	if (size < sizeof(*record))
		return;
	record = memcpy(&news.record, bytes, sizeof(*record));
	record->device[sizeof(record->device) - 1] = '\0';
	rscope_defuse(record->device);
	news.who = (struct rscope_attempts){ .port = record->port,
					     .qpn = record->qpn,
					     .count = 1,
					     .first_ns = record->ns,
					     .last_ns = record->ns };
	memcpy(news.who.device, record->device, sizeof(news.who.device));
	if (size >= sizeof(*owned))
		read_owner(&owned->owner, &news.who.owner);
	switch (record->kind) {
	case RSCOPE_QP_MODIFIED:
		take_modification(traced, &news);
		break;
	case RSCOPE_QP_EVENT:
	case RSCOPE_CQ_EVENT:
	case RSCOPE_DEVICE_EVENT:
		take_async_event(traced, &news);
		break;
	case RSCOPE_CM_EVENT:
		take_cm_event(traced, &news);
		break;
	case RSCOPE_VERB_FAILED:
		rscope_note_failed_verb(&traced->failures, record, &news.who);
		break;
	default:
		rscope_trace_qp(&traced->qps, record, &news.who.owner);
	}
}

int rscope_traced_show(struct rscope_traced *traced, struct rscope_snapshot *snapshot)
{
	rscope_timeline_show(&traced->timeline, snapshot->now_ns, snapshot->ended, &snapshot->host);
	return rscope_show_failures(&traced->failures, &snapshot->host)
		       ?: rscope_show_traced_qps(&traced->qps, snapshot->now_ns, &snapshot->host);
}
