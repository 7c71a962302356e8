/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * The table of QPs. It is an array, whose lookup is no call, and so costs a fraction of a hash
 * table's. A hash table says where each QP is, and shortcuts spare most packets the asking.
 */
#pragma once

#include "datapath/track/roce/places.h"
#include "datapath/track/roce/shortcuts.h"
#include "maps.h"

/* The loader sizes these. */
ARRAY(qps, struct rscope_qp, 0);
TABLE(qp_places, __u32, 1);
ARRAY(qp_shortcuts, struct rscope_shortcut, 0);
ARRAY(qp_marks, __u64, BPF_F_MMAPABLE); /* a byte for each place */

struct {
	__uint(type, BPF_MAP_TYPE_QUEUE);
	__uint(max_entries, 1);
	__type(value, __u32);
} vacant_places SEC(".maps");

/* The places below this have been used. It can pass the size of the table. */
__u64 places_begun SEC(".data.places"); /* away from what every packet reads */

static const __u64 zeroes[sizeof(union rscope_entry) / sizeof(__u64)];

RSCOPE_INLINE void mark_changed(__u32 place)
{
	__u8 *marks = bpf_map_lookup_elem(&qp_marks, &(__u32){ place / sizeof(__u64) });
	__u64 index = place % sizeof(__u64);

	/* Written only once between readings, since CPUs share its cache line. */
	if (marks && rscope_unlikely(marks[index] != RSCOPE_READINGS_DUE))
		marks[index] = RSCOPE_READINGS_DUE;
}

RSCOPE_INLINE struct rscope_qp *qp_at(__u32 place)
{
	mark_changed(place);
	return bpf_map_lookup_elem(&qps, &place);
}

RSCOPE_INLINE struct rscope_qp *find_qp(const struct rscope_key *key)
{
	const __u32 *place = bpf_map_lookup_elem(&qp_places, key);

	return place ? qp_at(*place) : NULL;
}

RSCOPE_STAGE int add_qp(const struct rscope_key *wanted)
{
	struct rscope_key key;
	struct rscope_qp *qp;
	__u32 place = 0;

	if (!wanted)
		return 0;
	key = *wanted;
	if (bpf_map_pop_elem(&vacant_places, &place))
		place = rscope_min(__sync_fetch_and_add(&places_begun, 1), ~0U);
	/* A packet may have been on its way into the place when that was given back. */
	if (bpf_map_update_elem(&qps, &place, zeroes, BPF_ANY))
		return 0;
	qp = bpf_map_lookup_elem(&qps, &place);
	if (!qp)
		return 0;
	qp->key = key;
	/* If another CPU adds it first, this fails and the lookup finds theirs. */
	if (bpf_map_update_elem(&qp_places, &key, &place, BPF_NOEXIST)) {
		qp->key.scope = RSCOPE_VACANT_SCOPE;
		bpf_map_push_elem(&vacant_places, &place, 0);
	}
	return 0;
}

RSCOPE_INLINE bool has_key(const struct rscope_qp *qp, const struct rscope_key *key)
{
	const __u64 __attribute__((may_alias)) *own = (const void *)&qp->key,
					       *asked = (const void *)key;
	__u64 difference = 0;

	for (size_t i = 0; i < sizeof(*key) / sizeof(*own); i++)
		difference |= own[i] ^ asked[i];
	return !difference;
}

RSCOPE_INLINE struct rscope_qp *rscope_find_busy_qp(const struct rscope_key *key)
{
	__u32 hash = rscope_shortcut_hash(&key->src, &key->dst, key->id);
	struct rscope_shortcut *shortcut = bpf_map_lookup_elem(
		&qp_shortcuts, &(__u32){ hash & (rscope_config()->shortcuts - 1) });
	struct rscope_qp *qp = qp_at(rscope_shortcut_find(shortcut, hash));
	const __u32 *place;

	if (rscope_likely(qp && has_key(qp, key)))
		return qp;
	place = bpf_map_lookup_elem(&qp_places, key);
	if (!place || !shortcut)
		return NULL;
	rscope_shortcut_add(shortcut, hash, *place);
	return qp_at(*place);
}
