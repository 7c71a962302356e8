// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Offering a table to a QP's peer, and taking it back. */
#include <stdio.h>
#include <stdlib.h>

#include "verbs/indirect/table.h"
#include "verbs/last_error.h"

int rscope_need_remote_write(const struct rscope_table_offer *offer)
{
	if (offer->qp.attr.qp_access_flags & IBV_ACCESS_REMOTE_WRITE)
		return 0;
	return rscope_refuse(EACCES,
			     "%s needs QP %u to take WRITEs; add IBV_ACCESS_REMOTE_WRITE to its "
			     "qp_access_flags",
			     offer->method->name, offer->qp.verbs->qp_num);
}

static void release(struct rscope_table_offer *offer)
{
	offer->method->offer.release(offer);
	rscope_free_region(offer->disconnection.byte);
	free(offer);
}

static int link_offer(struct rscope_table_offer *offer)
{
	const struct rscope_offer_ops *ops = &offer->method->offer;
	struct rscope_pointer_table *table = offer->table;
	int err = 0;

	pthread_mutex_lock(&table->lock);
	for (__u32 slot = 0; ops->move && !err && slot < table->slots; slot++)
		err = ops->move(offer, slot);
	/* It has no writes yet, but a window's first binds are to be waited for. */
	if (offer->kind != RSCOPE_INDIRECT_WINDOW)
		offer->marked = offer->passed = table->generation;
	if (!err)
		LIST_INSERT_HEAD(&table->offers, offer, link);
	pthread_mutex_unlock(&table->lock);
	return err;
}

static struct rscope_table_offer *offer_by(struct rscope_pointer_table *table,
					   const struct rscope_qp *qp,
					   enum rscope_indirect_method kind,
					   struct rscope_table_description *description)
{
	const struct rscope_method *method = rscope_find_method(kind);
	struct rscope_terms terms = {
		.method = kind,
		.server_qpn = qp->verbs->qp_num,
		.client_qpn = qp->attr.dest_qp_num,
		.slots = table->slots,
	};
	struct rscope_table_offer *offer;
	int err;

	if (table->slots > method->max_slots) {
		rscope_refuse(EINVAL,
			      "%s serves %u slots at most, and the table has %u; use a smaller "
			      "table, or another method",
			      method->name, method->max_slots, table->slots);
		return NULL;
	}
	if (table->ring && !method->tells_landings) {
		rscope_refuse(
			EOPNOTSUPP,
			"with %s, the server cannot know where a write landed; use offload or rpc",
			method->name);
		return NULL;
	}
	offer = calloc(1, sizeof(*offer) + method->offer.state_size);
	if (!offer) {
		rscope_lack("an offer");
		return NULL;
	}
	offer->table = table;
	offer->qp = *qp;
	offer->kind = kind;
	offer->method = method;
	err = method->offer.open(offer, &terms) ?: link_offer(offer);
	if (err) {
		release(offer);
		errno = err;
		return NULL;
	}
	rscope_encode_terms(&terms, description);
	return offer;
}

/* In these two the server keeps the bounds, and a write lands whole. */
static struct rscope_table_offer *offer_safely(struct rscope_pointer_table *table,
					       const struct rscope_qp *qp,
					       struct rscope_table_description *description)
{
	struct rscope_table_offer *offer =
		offer_by(table, qp, RSCOPE_INDIRECT_OFFLOAD, description);
	char no_offload[320], no_rpc[256];

	if (offer)
		return offer;
	snprintf(no_offload, sizeof(no_offload), "%s", rscope_last_error());
	offer = offer_by(table, qp, RSCOPE_INDIRECT_RPC, description);
	if (offer)
		return offer;
	snprintf(no_rpc, sizeof(no_rpc), "%s", rscope_last_error());
	rscope_refuse(errno, "no method can keep the bounds. For offload: %s. For rpc: %s",
		      no_offload, no_rpc);
	return NULL;
}

static int check(const struct rscope_pointer_table *table, const struct ibv_qp *qp,
		 enum rscope_indirect_method method)
{
	if (!rscope_indirect_method_str(method))
		return rscope_refuse(EINVAL, "%d is not a method; give one of RSCOPE_INDIRECT_*",
				     method);
	if (qp->pd != table->mr->pd)
		return rscope_refuse(EINVAL,
				     "QP %u is not in the region's protection domain; create both "
				     "in the same one",
				     qp->qp_num);
	return 0;
}

struct rscope_table_offer *rscope_offer_table(struct rscope_pointer_table *table, struct ibv_qp *qp,
					      enum rscope_indirect_method method,
					      struct rscope_table_description *description)
{
	struct rscope_qp adopted = { 0 };

	if (check(table, qp, method) || rscope_adopt_qp(qp, &adopted))
		return NULL;
	if (method == RSCOPE_INDIRECT_AUTO)
		return offer_safely(table, &adopted, description);
	return offer_by(table, &adopted, method, description);
}

enum rscope_indirect_method rscope_offer_method(const struct rscope_table_offer *offer)
{
	return offer->kind;
}

int rscope_revoke_offer(struct rscope_table_offer *offer, int timeout_ms, unsigned int flags)
{
	struct rscope_pointer_table *table = offer->table;
	int err = rscope_drain_offer(offer, timeout_ms, flags);

	if (err)
		return err;
	pthread_mutex_lock(&table->lock);
	LIST_REMOVE(offer, link);
	pthread_mutex_unlock(&table->lock);
	release(offer);
	return 0;
}

bool rscope_offer_takes(struct rscope_table_offer *offer, struct ibv_wc *wc)
{
	enum rscope_purpose purpose = rscope_purpose_of(&offer->qp, wc);
	bool taken;

	if (purpose == RSCOPE_FAIL_PEER)
		return true;
	if (wc->qp_num != offer->qp.verbs->qp_num || !offer->method->offer.take)
		return false;
	pthread_mutex_lock(&offer->table->lock);
	taken = offer->method->offer.take(offer, purpose, wc);
	pthread_mutex_unlock(&offer->table->lock);
	return taken;
}

int rscope_last_landing(const struct rscope_table_offer *offer, struct rscope_landing *landing)
{
	*landing = offer->landing;
	if (!offer->table->ring)
		return rscope_refuse(
			EINVAL,
			"the table does not record landings; call rscope_record_landings() before offering it");
	if (!landing->buffer.addr)
		return rscope_refuse(
			ENOENT,
			"the latest immediate on QP %u was not that of a recorded write; show each completion to rscope_offer_takes() once, and have the client set the opcode before rscope_address_indirect()",
			offer->qp.verbs->qp_num);
	return 0;
}
