// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/indirect/offers.h"

#include <bpf/bpf.h>

#include "control/indirect/table_quota.h"

#define TABLE_FLAGS (BPF_F_MMAPABLE | BPF_F_INNER_MAP)

struct offer {
	struct rscope_enrolled qp;
	uint32_t table;
	uint32_t tag;
};

struct table {
	uint32_t offers;
	uint32_t uid;
};

void rscope_offers_init(struct rscope_offers *offers, struct rscope_links *links)
{
	offers->links = links;
	rscope_hash_init(&offers->all, sizeof(struct offer));
	rscope_hash_init(&offers->tables, sizeof(struct table));
	rscope_hash_init(&offers->awaited, sizeof(uint32_t));
}

void rscope_offers_free(struct rscope_offers *offers)
{
	rscope_hash_clear(&offers->all);
	rscope_hash_clear(&offers->tables);
	rscope_hash_clear(&offers->awaited);
}

struct saved_offer {
	struct rscope_key key;
	uint32_t tag;
};

void rscope_offers_hand_over(struct rscope_offers *offers, struct rscope_handover *handover)
{
	struct offer *offer;

	rscope_hash_for_each(offer, &offers->all) {
		struct saved_offer saved = { offer->qp.key, offer->tag };

		rscope_handover_put(handover, RSCOPE_SAVED_OFFER, &saved, sizeof(saved));
		rscope_hash_remove(&offers->all, offer);
	}
}

void rscope_offers_restore(struct rscope_offers *offers, struct rscope_handover *handover)
{
	struct saved_offer saved;

	while (rscope_handover_take(handover, RSCOPE_SAVED_OFFER, &saved, sizeof(saved))) {
		uint32_t *tag = rscope_hash_find_or_add(&offers->awaited, &saved.key);

		if (tag)
			*tag = saved.tag;
	}
}

static int refuse_unhooked(const char *device, struct rscope_error *error)
{
	return rscope_fail(
		error, EOPNOTSUPP,
		"the agent's hooks see no packets of %s, so it cannot resolve writes; use another method, or for Soft-RoCE give the agent -i with its interface",
		device);
}

int rscope_offers_make_table(const struct rscope_offers *offers,
			     const struct rscope_offer_request *request, struct rscope_error *error)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = TABLE_FLAGS);
	int fd;

	if (!request->slots || request->slots > RSCOPE_MAX_SLOTS)
		return rscope_fail(error, EINVAL, "a table has 1 to %d slots", RSCOPE_MAX_SLOTS);
	if (!offers->links->programs)
		return refuse_unhooked("any device", error);
	fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "rdmascope_table", sizeof(__u32), sizeof(__u64),
			    rscope_table_words(request->slots, request->ring), &options);
	return fd < 0 ? rscope_fail(error, -fd, "the kernel has no room for a table: %s",
				    strerror(-fd))
		      : fd;
}

/* The kernel checks the rest of its shape when it goes into the map of maps. */
static uint32_t identify_table(int fd, const struct rscope_offer_request *request)
{
	struct bpf_map_info info = { 0 };
	__u32 size = sizeof(info);

	if (!request->slots || request->slots > RSCOPE_MAX_SLOTS ||
	    request->ring & (request->ring - 1) ||
	    request->place >= rscope_table_places(request->ring) ||
	    request->tag < RSCOPE_TAG_PREFIX || bpf_obj_get_info_by_fd(fd, &info, &size) ||
	    info.type != BPF_MAP_TYPE_ARRAY || info.map_flags != TABLE_FLAGS ||
	    info.max_entries != rscope_table_words(request->slots, request->ring))
		return 0;
	return info.id;
}

static struct table *find_table(const struct rscope_offers *offers, uint32_t id)
{
	return rscope_hash_find(&offers->tables, &(struct rscope_key){ .id = id });
}

static int add_table(struct rscope_offers *offers, uint32_t id, int fd, uint32_t uid,
		     struct rscope_error *error)
{
	struct table *table;
	size_t same_user = 0;
	int err;

	rscope_hash_for_each(table, &offers->tables)
		same_user += table->uid == uid;
	if (offers->tables.count == RSCOPE_MAX_TABLES ||
	    (uid && same_user >= RSCOPE_TABLES_FOR_A_USER))
		return rscope_fail(
			error, EDQUOT,
			"the agent takes %d tables from a user, and %d in all; use fewer, with more slots",
			RSCOPE_TABLES_FOR_A_USER, RSCOPE_MAX_TABLES);
	table = rscope_hash_find_or_add(&offers->tables, &(struct rscope_key){ .id = id });
	if (!table)
		return rscope_out_of_memory(error);
	table->uid = uid;
	err = bpf_map_update_elem(offers->links->programs->pointer_tables, &id, &fd, BPF_ANY);
	if (!err)
		return 0;
	rscope_hash_remove(&offers->tables, table);
	return rscope_fail(error, -err, "the kernel refuses the table: %s", strerror(-err));
}

static struct rscope_responders responders_like(const struct rscope_programs *programs,
						const struct rscope_enrolled *qp)
{
	struct rscope_key answers = rscope_key_reversed(&qp->key, qp->remote_qpn);
	struct rscope_responders responders = { 0 };

	bpf_map_lookup_elem(programs->responders, &answers, &responders);
	return responders;
}

/* Among the QPs that are connected as @qp is, puts the number @to in the place of @from. */
static int replace_responder(const struct rscope_programs *programs,
			     const struct rscope_enrolled *qp, uint32_t from, uint32_t to)
{
	struct rscope_key answers = rscope_key_reversed(&qp->key, qp->remote_qpn);
	struct rscope_responders responders = responders_like(programs, qp), none = { 0 };
	size_t i = 0;

	while (i < RSCOPE_MAX_RESPONDERS && responders.qpns[i] != from)
		i++;
	if (i == RSCOPE_MAX_RESPONDERS)
		return -EUSERS;
	responders.qpns[i] = to;
	return memcmp(&responders, &none, sizeof(none)) != 0
		       ? bpf_map_update_elem(programs->responders, &answers, &responders, BPF_ANY)
		       : bpf_map_delete_elem(programs->responders, &answers);
}

static int add_resolver(struct rscope_programs *programs, const struct rscope_enrolled *qp,
			const struct rscope_offer_request *request, uint32_t table, bool in_step)
{
	struct rscope_resolver resolver = { .table = table,
					    .slots = request->slots,
					    .place = request->place,
					    .tag = request->tag,
					    .offset_bits = request->offset_bits,
					    .rkey = request->rkey,
					    .ring = request->ring,
					    .in_step = in_step,
					    .base = request->base };
	int err = replace_responder(programs, qp, 0, qp->key.id);

	if (err)
		return err;
	err = bpf_map_update_elem(programs->resolvers, &qp->key, &resolver, BPF_ANY);
	if (err)
		replace_responder(programs, qp, qp->key.id, 0);
	programs->indirect->resolvers += !err;
	return err;
}

void rscope_offers_remove(struct rscope_offers *offers, struct rscope_enrolled *qp)
{
	struct rscope_programs *programs = offers->links->programs;

	bpf_map_delete_elem(programs->resolvers, &qp->key);
	replace_responder(programs, qp, qp->key.id, 0);
	programs->indirect->resolvers--;
	find_table(offers, ((struct offer *)qp)->table)->offers--;
	rscope_hash_remove(&offers->all, qp);
}

/* Only an offer whose QP has gone gives way. Two devices with one address can share a key. */
static int free_key(struct rscope_offers *offers, const struct rscope_enrolled *qp,
		    struct rscope_error *error)
{
	struct rscope_enrolled *other = rscope_hash_find(&offers->all, &qp->key);
	bool same_device;

	if (!other)
		return 0;
	same_device = !strcmp(other->claim.device, qp->claim.device);
	if (same_device && other->owner.pid == qp->owner.pid)
		return rscope_fail(error, EBUSY,
				   "QP %u has an offloaded table already; revoke that offer first",
				   qp->key.id);
	if (!same_device && rscope_enrolment_holds(other))
		return rscope_fail(
			error, EBUSY,
			"QP %u of %s has the same address and an offloaded table; use another QP",
			qp->key.id, other->claim.device);
	rscope_offers_remove(offers, other);
	return 0;
}

/* A user gets one place among the QPs that are connected alike, and so cannot take them all. */
static int free_responder(struct rscope_offers *offers, const struct rscope_enrolled *qp,
			  struct rscope_error *error)
{
	struct rscope_responders responders = responders_like(offers->links->programs, qp);
	struct rscope_key key = qp->key;

	for (size_t i = 0; i < RSCOPE_MAX_RESPONDERS; i++) {
		struct rscope_enrolled *other;

		key.id = responders.qpns[i];
		other = rscope_hash_find(&offers->all, &key);
		if (!other || other->uid != qp->uid)
			continue;
		if (rscope_enrolment_holds(other))
			return rscope_fail(
				error, EBUSY,
				"your QP %u has an offer, and is connected to QP %u of %s too; revoke that first",
				key.id, qp->remote_qpn, rscope_addr_text(&key.src).s);
		rscope_offers_remove(offers, other);
	}
	return 0;
}

/* Marks that the last agent's programs have kept up must not jump, while those still follow them.
 */
static bool was_followed(struct rscope_offers *offers, const struct offer *offer,
			 const struct rscope_offer_request *request, int table_fd)
{
	__u32 index = rscope_offer_word(request->slots, request->place, RSCOPE_LANDED);
	uint32_t *tag = rscope_hash_find(&offers->awaited, &offer->qp.key);
	__u64 landed = 0;

	if (!tag || *tag != offer->tag)
		return false;
	rscope_hash_remove(&offers->awaited, tag);
	bpf_map_lookup_elem(table_fd, &index, &landed);
	return landed;
}

int rscope_offers_add(struct rscope_offers *offers, const struct rscope_enrolled *qp,
		      const struct rscope_offer_request *request, int table_fd,
		      struct rscope_error *error)
{
	struct offer *offer;
	uint32_t table;
	int err;

	if (!rscope_links_see(offers->links, qp->netdev))
		return refuse_unhooked(qp->claim.device, error);
	table = identify_table(table_fd, request);
	if (!table)
		return rscope_fail(error, EINVAL, "an offer needs a table that an agent has made");
	err = free_key(offers, qp, error) ?: free_responder(offers, qp, error);
	if (!err && !find_table(offers, table))
		err = add_table(offers, table, table_fd, qp->uid, error);
	if (err)
		return err;
	offer = rscope_hash_find_or_add(&offers->all, &qp->key);
	if (!offer)
		return rscope_out_of_memory(error);
	*offer = (struct offer){ *qp, table, request->tag };
	err = add_resolver(offers->links->programs, qp, request, table,
			   was_followed(offers, offer, request, table_fd));
	if (!err) {
		find_table(offers, table)->offers++;
		return 0;
	}
	rscope_hash_remove(&offers->all, offer);
	if (err == -EUSERS)
		return rscope_fail(
			error, EBUSY,
			"%d other users have offers on QPs that are connected to QP %u of %s; connect to another",
			RSCOPE_MAX_RESPONDERS, qp->remote_qpn, rscope_addr_text(&qp->key.src).s);
	return rscope_fail(error, -err, "cannot write the map of offers: %s", strerror(-err));
}

void rscope_offers_revoke(struct rscope_offers *offers, const struct rscope_client *client,
			  uint32_t tag)
{
	struct offer *offer;

	rscope_hash_for_each(offer, &offers->all)
		if (offer->qp.client == client && offer->tag == tag)
			rscope_offers_remove(offers, &offer->qp);
}

void rscope_offers_sweep(struct rscope_offers *offers)
{
	struct table *table;

	rscope_hash_for_each(table, &offers->tables) {
		if (table->offers)
			continue;
		bpf_map_delete_elem(offers->links->programs->pointer_tables,
				    &rscope_hash_key(table)->id);
		rscope_hash_remove(&offers->tables, table);
		return;
	}
}

int rscope_offers_report(const struct rscope_offers *offers, struct rscope_control *control)
{
	const struct rscope_programs *programs = offers->links->programs;
	const struct offer *offer;

	if (!programs)
		return 0;
	control->counts[RSCOPE_WRITES_RESOLVED] = rscope_load(&programs->indirect->resolved);
	control->counts[RSCOPE_WRITES_REFUSED] = rscope_load(&programs->indirect->refused);
	control->offloaded.count = 0;
	rscope_hash_for_each(offer, &offers->all) {
		struct rscope_offloaded *shown = rscope_list_add(&control->offloaded);
		const struct rscope_key *key = &offer->qp.key;
		struct rscope_resolver resolver = { 0 };

		if (!shown)
			return -ENOMEM;
		bpf_map_lookup_elem(programs->resolvers, key, &resolver);
		*shown = (struct rscope_offloaded){ .src = key->src,
						    .dst = key->dst,
						    .qpn = key->id,
						    .slots = resolver.slots,
						    .owner = offer->qp.owner,
						    .resolved = resolver.resolved,
						    .refused = resolver.refused };
	}
	return 0;
}
