// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* What the program's own calls tell of a QP, and of why a call failed. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <unistd.h>

#include "verbs/trace/tracer.h"

struct rscope_traced_place place_of(struct ibv_context *context)
{
	struct rscope_traced_place place = { 0 };

	if (context)
		memcpy(place.device, context->device->name,
		       strnlen(context->device->name, sizeof(place.device) - 1));
	return place;
}

/* Only Ethernet has no LIDs, but programs for both set one there too. */
static void set_peer(struct rscope_traced_place *place, const struct ibv_ah_attr *path,
		     bool is_infiniband)
{
	if (path->is_global && !is_infiniband)
		memcpy(&place->peer, &path->grh.dgid, sizeof(place->peer));
	else if (path->dlid)
		rscope_addr_set_lid(&place->peer, path->dlid);
	place->gid_index = path->grh.sgid_index;
}

static void note_path(struct traced_qp *qp, const struct ibv_ah_attr *path)
{
	struct rscope_traced_story *story = &qp->story;
	struct ibv_gid_entry gid = { 0 };
	bool has_gid = path->is_global &&
		       !ibv_query_gid_ex(qp->context, path->port_num ?: story->place.port,
					 path->grh.sgid_index, &gid, 0);

	/* The CM's address says more. */
	if (story->place.service_port)
		story->place.gid_index = path->grh.sgid_index;
	else
		set_peer(&story->place, path, has_gid && gid.gid_type == IBV_GID_TYPE_IB);
	memcpy(&story->source, &gid.gid, sizeof(story->source));
	story->has_path = true;
	story->has_grh = path->is_global;
	story->is_rocev2 = has_gid && gid.gid_type == IBV_GID_TYPE_ROCE_V2;
	story->traffic_class = path->grh.traffic_class;
	story->flow_label = path->grh.flow_label;
	story->service_level = path->sl;
}

static void note_state(struct traced_qp *qp, enum ibv_qp_state state)
{
	struct rscope_traced_story *story = &qp->story;
	__u64 now_ns = rscope_clock(CLOCK_MONOTONIC);

	if (state == IBV_QPS_INIT && story->state == IBV_QPS_RESET && story->rtr_ns)
		clear_work(qp, true);
	else if (state == IBV_QPS_RESET ||
		 (state == IBV_QPS_RTS && qp->slot && rscope_load(&qp->slot->broken_ns)))
		clear_work(qp, false);
	if (state == story->state)
		return;
	story->state = state;
	if (state == IBV_QPS_INIT)
		story->init_ns = now_ns;
	else if (state == IBV_QPS_RTR)
		story->rtr_ns = now_ns;
	else if (state == IBV_QPS_RTS)
		story->rts_ns = now_ns;
	else if (state == IBV_QPS_ERR)
		story->err_ns = now_ns;
}

void note_modified(struct traced_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	struct rscope_traced_story *story = &qp->story;

	if (mask & IBV_QP_STATE)
		note_state(qp, attr->qp_state);
	if (mask & IBV_QP_PORT)
		story->place.port = attr->port_num;
	if (mask & IBV_QP_AV)
		note_path(qp, &attr->ah_attr);
	if (mask & IBV_QP_PATH_MTU)
		story->mtu = attr->path_mtu;
	if (mask & IBV_QP_DEST_QPN)
		story->remote_qpn = attr->dest_qp_num;
	if (mask & IBV_QP_TIMEOUT)
		story->timeout = attr->timeout;
	if (mask & IBV_QP_RETRY_CNT)
		story->retry_count = attr->retry_cnt;
	if (mask & IBV_QP_RNR_RETRY)
		story->rnr_retry = attr->rnr_retry;
	story->has_retries |= !!(mask & IBV_QP_RETRY_CNT);
	publish_story(qp);
}

static void note_fatal(struct traced_qp *qp, enum ibv_event_type type)
{
	if (!qp || qp->story.fatal_event_ns)
		return;
	qp->story.fatal_event = type;
	qp->story.fatal_event_ns = rscope_clock(CLOCK_MONOTONIC);
	qp->story.state = IBV_QPS_ERR;
	publish_story(qp);
}

void note_event(const struct ibv_async_event *event)
{
	enum ibv_event_type type = event->event_type;
	struct traced_qp *qp;

	if (type == IBV_EVENT_QP_FATAL || type == IBV_EVENT_QP_REQ_ERR ||
	    type == IBV_EVENT_QP_ACCESS_ERR)
		note_fatal(table_find(event->element.qp, ITSELF), type);
	if (type != IBV_EVENT_CQ_ERR)
		return;
	LIST_FOREACH(qp, &traced_qps, link)
		if (qp->send_cq == event->element.cq || qp->recv_cq == event->element.cq)
			note_fatal(qp, type);
}

/* What ibv_modify_qp(3) requires of an RC QP, on its way up. */
static bool lacks_attributes(const struct ibv_qp *qp, const struct ibv_qp_attr *attr, int mask)
{
	static const int required[] = {
		[IBV_QPS_INIT] = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
		[IBV_QPS_RTR] = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
				IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		[IBV_QPS_RTS] = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT |
				IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT,
	};

	return qp->qp_type == IBV_QPT_RC && mask & IBV_QP_STATE &&
	       qp->context->device->transport_type == IBV_TRANSPORT_IB &&
	       attr->qp_state <= IBV_QPS_RTS && attr->qp_state == qp->state + 1 &&
	       required[attr->qp_state] & ~mask;
}

static void examine_path(struct ibv_qp *qp, const struct ibv_ah_attr *path,
			 struct rscope_traced_failure *failure)
{
	struct ibv_gid_entry gid = { .gid_type = IBV_GID_TYPE_ROCE_V2 };
	struct rscope_addr source;
	int err;

	failure->place.port = path->port_num ?: failure->place.port;
	err = path->is_global ? ibv_query_gid_ex(qp->context, failure->place.port,
						 path->grh.sgid_index, &gid, 0)
			      : 0;
	set_peer(&failure->place, path, !err && gid.gid_type == IBV_GID_TYPE_IB);
	failure->has_gid_index = path->is_global;
	if (!path->is_global)
		return;
	memcpy(&source, &gid.gid, sizeof(source));
	if (err == ENODATA || failure->error == ENODATA)
		failure->clue = RSCOPE_CLUE_EMPTY_GID;
	else if (!err && failure->error == EINVAL && gid.gid_type != IBV_GID_TYPE_IB &&
		 rscope_addr_is_ipv4(&source) != rscope_addr_is_ipv4(&failure->place.peer))
		failure->clue = RSCOPE_CLUE_GID_MISMATCH;
}

/* Programs ask for features to learn whether they are there. */
static bool is_answer_to_probe(int err)
{
	return err == EOPNOTSUPP || err == ENOSYS || err == EPROTONOSUPPORT;
}

void note_failed_modify(struct ibv_qp *verbs, const struct ibv_qp_attr *attr, int mask, int err)
{
	struct rscope_traced_failure failure = { .place = place_of(verbs->context),
						 .call = RSCOPE_CALL_MODIFY_QP,
						 .error = err > 0 ? err : errno };
	struct traced_qp *qp;

	/* On iWARP, a disconnect makes this move after the kernel has. */
	if (is_answer_to_probe((int)failure.error) ||
	    (mask & IBV_QP_STATE &&
	     (attr->qp_state == IBV_QPS_ERR || attr->qp_state == IBV_QPS_SQD)))
		return;
	lock_records();
	qp = table_find(verbs, ITSELF);
	if (qp)
		failure.place = qp->story.place;
	failure.place.qpn = verbs->qp_num;
	if (mask & IBV_QP_AV)
		examine_path(verbs, &attr->ah_attr, &failure);
	if (!failure.clue && failure.error == EINVAL && lacks_attributes(verbs, attr, mask))
		failure.clue = RSCOPE_CLUE_BAD_MASK;
	note_failure(&failure);
	unlock_records();
}

static __u64 status_field(const char *status, const char *name, int base)
{
	const char *line = strstr(status, name);

	return line ? strtoull(line + strlen(name), NULL, base) : 0;
}

/* The kernel counts whole pages, and a range that is not aligned takes one more. */
static void examine_memlock(struct rscope_traced_failure *failure)
{
	int fd = open("/proc/self/status", O_RDONLY | O_CLOEXEC);
	char status[4096] = "";
	struct rlimit limit;

	if (fd >= 0) {
		(void)!read(fd, status, sizeof(status) - 1);
		close(fd);
	}
	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY ||
	    status_field(status, "\nCapEff:", 16) & 1ULL << CAP_IPC_LOCK)
		return;
	failure->pinned_bytes = status_field(status, "\nVmPin:", 10) << 10;
	failure->limit_bytes = limit.rlim_cur;
	if (failure->error == EPERM
		    ? !limit.rlim_cur
		    : failure->pinned_bytes + failure->asked_bytes + getpagesize() > limit.rlim_cur)
		failure->clue = RSCOPE_CLUE_OVER_MEMLOCK;
}

void note_failed_call(enum rscope_traced_call call, struct ibv_context *context, __u64 bytes)
{
	struct rscope_traced_failure failure = {
		.place = place_of(context), .call = call, .error = errno, .asked_bytes = bytes
	};

	if (is_answer_to_probe(errno))
		return;
	lock_records();
	if (call == RSCOPE_CALL_REG_MR && (failure.error == ENOMEM || failure.error == EPERM))
		examine_memlock(&failure);
	note_failure(&failure);
	unlock_records();
}
