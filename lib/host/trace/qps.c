// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/trace/qps.h"

#include <errno.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <stdio.h>
#include <string.h>

#include "datapath/wire/roce.h"
#include "host/owners/rdma_netlink.h"

#define SMALLEST_MTU_CODE 1
#define LARGEST_MTU_CODE 5
#define FLOW_LABEL_MASK 0xfffff

#define PATH_ATTRIBUTES (RSCOPE_ATTR_AV | RSCOPE_ATTR_PATH_MTU | RSCOPE_ATTR_DEST_QPN)
#define RETRY_ATTRIBUTES (RSCOPE_ATTR_TIMEOUT | RSCOPE_ATTR_RETRY_CNT | RSCOPE_ATTR_RNR_RETRY)

void rscope_traced_qps_init(struct rscope_traced_qps *qps)
{
	*qps = (struct rscope_traced_qps){ 0 };
	rscope_hash_init(&qps->live, sizeof(struct rscope_traced_qp));
	rscope_hash_init(&qps->numbers, sizeof(struct rscope_traced_qp *));
	rscope_hash_init(&qps->gone, sizeof(struct rscope_local_qp));
	rscope_hash_init(&qps->troubled, sizeof(struct rscope_local_qp));
}

void rscope_traced_qps_clear(struct rscope_traced_qps *qps)
{
	rscope_hash_clear(&qps->live);
	rscope_hash_clear(&qps->numbers);
	rscope_hash_clear(&qps->gone);
	rscope_hash_clear(&qps->troubled);
}

static struct rscope_key number_key(const char *device, uint32_t qpn)
{
	return rscope_text_key("%s %u", device, qpn);
}

static struct rscope_key life_key(const struct rscope_local_qp *row)
{
	return rscope_text_key("%s %u %u %llu", row->device, row->port, row->qpn,
			       (unsigned long long)row->times.created_ns);
}

struct rscope_traced_qp *rscope_find_traced_qp(const struct rscope_traced_qps *qps,
					       const char *device, uint32_t qpn)
{
	struct rscope_key key = number_key(device, qpn);
	struct rscope_traced_qp **found = rscope_hash_find(&qps->numbers, &key);

	return found ? *found : NULL;
}

static void unnumber(struct rscope_traced_qps *qps, const struct rscope_traced_qp *qp)
{
	struct rscope_key key = number_key(qp->row.device, qp->row.qpn);
	struct rscope_traced_qp **found = rscope_hash_find(&qps->numbers, &key);

	if (found && *found == qp)
		rscope_hash_remove(&qps->numbers, found);
}

static void drop(struct rscope_traced_qps *qps, struct rscope_traced_qp *qp)
{
	unnumber(qps, qp);
	rscope_hash_remove(&qps->live, qp);
}

static void remember(struct rscope_traced_qps *qps, const struct rscope_local_qp *row,
		     bool is_troubled)
{
	struct rscope_hash *list = is_troubled ? &qps->troubled : &qps->gone;
	struct rscope_key key = life_key(row);
	struct rscope_local_qp *kept;

	if (list->count == (is_troubled ? RSCOPE_MAX_TROUBLED_QPS : RSCOPE_MAX_GONE_QPS)) {
		rscope_hash_remove(list, rscope_hash_next(list, NULL));
		qps->forgotten++;
	}
	kept = rscope_hash_find_or_add(list, &key);
	if (kept)
		*kept = *row;
	else
		qps->forgotten++;
}

static void retire(struct rscope_traced_qps *qps, struct rscope_traced_qp *qp, uint64_t ns)
{
	qp->row.gone_ns = ns;
	remember(qps, &qp->row, rscope_qp_is_troubled(&qp->row));
	drop(qps, qp);
}

static void enter_state(struct rscope_traced_qp *qp, uint32_t state, uint64_t ns)
{
	struct rscope_local_qp *row = &qp->row;

	snprintf(row->state, sizeof(row->state), "%s", rscope_qp_state_name(state));
	if (state == RSCOPE_QPS_INIT)
		row->times.init_ns = ns;
	else if (state == RSCOPE_QPS_RTR)
		row->times.rtr_ns = ns;
	else if (state == RSCOPE_QPS_RTS)
		row->times.rts_ns = ns;
	else if (state == RSCOPE_QPS_ERR)
		row->times.err_ns = row->times.err_ns > row->times.init_ns ? row->times.err_ns : ns;
	if (state != RSCOPE_QPS_RESET)
		return;
	row->failed_ns = 0;
	qp->has_cm_peer = false;
}

static void set_path(struct rscope_traced_qp *qp, const struct rscope_traced_attributes *set)
{
	struct rscope_qp_path *path = &qp->row.path;
	struct rscope_qp_peer peer = { .address = set->dgid };

	*path = (struct rscope_qp_path){ .known = true,
					 .has_grh = set->address_flags & RSCOPE_AH_GRH,
					 .mtu = path->mtu,
					 .service_level = set->service_level };
	qp->is_roce_v2 = path->has_grh && set->gid_type == RSCOPE_GID_ROCE_V2;
	if (path->has_grh) {
		path->gid_index = set->sgid_index;
		path->traffic_class = set->traffic_class;
		path->flow_label = set->flow_label & FLOW_LABEL_MASK;
		path->source = set->sgid;
	}
	if (set->address_type != RSCOPE_AH_ROCE)
		rscope_addr_set_lid(&peer.address, set->dlid);
	if (!qp->has_cm_peer)
		qp->row.peer = peer;
}

static void set_attributes(struct rscope_traced_qp *qp, const struct rscope_traced_attributes *set,
			   uint32_t mask)
{
	struct rscope_local_qp *row = &qp->row;

	if (mask & RSCOPE_ATTR_AV)
		set_path(qp, set);
	if (mask & RSCOPE_ATTR_DEST_QPN)
		row->remote_qpn = set->remote_qpn & RSCOPE_24_BITS;
	if (mask & RSCOPE_ATTR_PATH_MTU && set->mtu >= SMALLEST_MTU_CODE &&
	    set->mtu <= LARGEST_MTU_CODE)
		row->path.mtu = 128 << set->mtu;
	if (mask & RSCOPE_ATTR_TIMEOUT)
		row->retries.timeout = set->timeout;
	if (mask & RSCOPE_ATTR_RETRY_CNT)
		row->retries.retry_count = set->retry_count;
	if (mask & RSCOPE_ATTR_RNR_RETRY)
		row->retries.rnr_retry = set->rnr_retry;
	row->retries.known |= (mask & RETRY_ATTRIBUTES) == RETRY_ATTRIBUTES;
	if (qp->is_roce_v2 && row->remote_qpn)
		row->path.source_port = row->path.flow_label
						? rscope_label_port(row->path.flow_label)
						: rscope_derived_port(row->qpn, row->remote_qpn);
}

/*
 * Netlink hands the driver a structure that it has not cleared. These drivers are known to fill in
 * all that is read here; irdma leaves out the path, and siw even the state.
 */
static bool answers_queries(uint32_t driver)
{
	return driver == RDMA_DRIVER_MLX5 || driver == RDMA_DRIVER_BNXT_RE ||
	       driver == RDMA_DRIVER_RXE;
}

static void take_answer(struct rscope_traced_qp *qp, const struct rscope_record *record)
{
	const struct rscope_traced_attributes *got = &record->attributes;
	bool has_peer = got->address_type == RSCOPE_AH_ROCE
				? !rscope_addr_is_unspecified(&got->dgid)
				: got->dlid;
	bool has_sent = got->state == RSCOPE_QPS_ERR ? got->timeout || got->retry_count
						     : got->state >= RSCOPE_QPS_RTS;
	bool is_reliable = !strcmp(qp->row.type, "RC") || !strcmp(qp->row.type, "XRC_INI");

	if (!answers_queries(record->driver))
		return;
	snprintf(qp->row.state, sizeof(qp->row.state), "%s", rscope_qp_state_name(got->state));
	if (got->state >= RSCOPE_QPS_RTR && has_peer &&
	    (is_reliable || !strcmp(qp->row.type, "UC")))
		set_attributes(qp, got,
			       PATH_ATTRIBUTES | (is_reliable && has_sent ? RETRY_ATTRIBUTES : 0));
}

static void identify(struct rscope_traced_qps *qps, struct rscope_traced_qp *qp,
		     const struct rscope_record *record, const struct rscope_owner *owner)
{
	struct rscope_local_qp *row = &qp->row;

	if (strcmp(row->device, record->device) != 0) {
		struct rscope_key key = number_key(record->device, record->qpn);
		struct rscope_traced_qp **numbered;

		unnumber(qps, qp);
		numbered = rscope_hash_find_or_add(&qps->numbers, &key);
		if (numbered)
			*numbered = qp;
	}
	memcpy(row->device, record->device, sizeof(row->device));
	snprintf(row->type, sizeof(row->type), "%s", rscope_qp_type_name(record->qp_type));
	row->port = record->port;
	row->qpn = record->qpn;
	row->kernel_traced = true;
	if (!rscope_owner_is_known(&row->owner))
		row->owner = *owner;
	qp->send_cq = record->send_cq;
	qp->recv_cq = record->recv_cq;
	qp->doubted_ns = 0;
}

struct rscope_traced_qp *rscope_trace_qp(struct rscope_traced_qps *qps,
					 const struct rscope_record *record,
					 const struct rscope_owner *owner)
{
	struct rscope_key key = { .src = { { record->qp, record->qp >> 32 } } };
	struct rscope_traced_qp *qp = rscope_hash_find(&qps->live, &key);

	/* Another QP at the same address means that the record of this one's end was lost. */
	if (qp && (record->kind == RSCOPE_QP_DESTROYED || record->kind == RSCOPE_QP_CREATED ||
		   qp->row.qpn != record->qpn)) {
		retire(qps, qp, record->ns);
		qp = NULL;
	}
	if (record->kind == RSCOPE_QP_DESTROYED)
		return NULL;
	if (!qp && qps->live.count < RSCOPE_MAX_TRACED_QPS)
		qp = rscope_hash_find_or_add(&qps->live, &key);
	if (!qp) {
		qps->left_out++;
		return NULL;
	}
	identify(qps, qp, record, owner);
	if (record->kind == RSCOPE_QP_CREATED) {
		qp->row.times.created_ns = record->ns;
		enter_state(qp, RSCOPE_QPS_RESET, record->ns);
	} else if (record->kind == RSCOPE_QP_QUERIED) {
		take_answer(qp, record);
	} else if (record->kind == RSCOPE_QP_MODIFIED) {
		if (record->attributes.mask & RSCOPE_ATTR_STATE)
			enter_state(qp, record->attributes.state, record->ns);
		set_attributes(qp, &record->attributes, record->attributes.mask);
	}
	return qp;
}

void rscope_end_traced_qp(struct rscope_traced_qp *qp, enum rscope_fatal_event event, uint64_t ns)
{
	struct rscope_local_qp *row = &qp->row;

	/* One from before a reset was of an earlier connection. */
	if (!row->fatal_event || row->fatal_event_ns < row->times.init_ns) {
		row->fatal_event = event;
		row->fatal_event_ns = ns;
	}
	/* Not every device moves the QPs of an overrun CQ to the error state. */
	if (event == RSCOPE_EVENT_CQ_ERR)
		return;
	row->failed_ns = row->failed_ns ?: ns;
	snprintf(row->state, sizeof(row->state), "%s", rscope_qp_state_name(RSCOPE_QPS_ERR));
}

void rscope_doubt_traced_qps(struct rscope_traced_qps *qps, uint64_t now_ns)
{
	struct rscope_traced_qp *qp;

	rscope_hash_for_each(qp, &qps->live)
		qp->doubted_ns = qp->doubted_ns ?: now_ns;
}

static void forget_old(struct rscope_traced_qps *qps, uint64_t now_ns)
{
	struct rscope_traced_qp *qp;
	struct rscope_local_qp *row;

	rscope_hash_for_each(row, &qps->gone)
		if (rscope_elapsed(row->gone_ns, now_ns) > RSCOPE_GONE_QP_NS)
			rscope_hash_remove(&qps->gone, row);
	rscope_hash_for_each(qp, &qps->live) {
		if (!qp->doubted_ns || rscope_elapsed(qp->doubted_ns, now_ns) <= RSCOPE_GONE_QP_NS)
			continue;
		if (rscope_qp_is_troubled(&qp->row))
			retire(qps, qp, now_ns);
		else
			drop(qps, qp);
	}
}

/* Only netlink sees a QP that the NIC has failed. Its row is kept, and so must its peer be. */
static void keep_for_netlink(struct rscope_traced_qps *qps, const struct rscope_host *host)
{
	rscope_list_for_each(row, &host->qps) {
		struct rscope_local_qp *gone;
		struct rscope_key key;

		if (!row->gone_ns || !row->kernel_traced || !rscope_qp_is_troubled(row))
			continue;
		key = life_key(row);
		gone = rscope_hash_find(&qps->gone, &key);
		if (gone) {
			remember(qps, gone, true);
			rscope_hash_remove(&qps->gone, gone);
		}
	}
}

int rscope_show_traced_qps(struct rscope_traced_qps *qps, uint64_t now_ns, struct rscope_host *host)
{
	/* A live QP starts with its row. */
	const struct rscope_hash *lists[] = { &qps->live, &qps->troubled, &qps->gone };
	const struct rscope_local_qp *row;
	rscope_told_qps told = { 0 };
	int err;

	forget_old(qps, now_ns);
	told.items = calloc(qps->live.count + qps->troubled.count + qps->gone.count + 1,
			    sizeof(*told.items));
	if (!told.items)
		return -ENOMEM;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(lists); i++)
		rscope_hash_for_each(row, lists[i])
			told.items[told.count++] = *row;
	err = rscope_join_qps(host, &told);
	free(told.items);
	keep_for_netlink(qps, host);
	return err;
}
