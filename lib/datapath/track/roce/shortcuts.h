/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a key's shortcut is. Keys that collide only cost each other the lookup it saves. */
#pragma once

#include "datapath/track/seam.h"

RSCOPE_INLINE __u32 rscope_shortcut_hash(const struct rscope_addr *src,
					 const struct rscope_addr *dst, __u32 qpn)
{
	return rscope_mix(rscope_mix(qpn, src->words[3]), dst->words[3]);
}

RSCOPE_INLINE struct rscope_shortcut *rscope_shortcut_for(__u32 hash)
{
	if (rscope_config()->thorough)
		return NULL;
	return rscope_shortcut(hash & (rscope_config()->shortcuts - 1));
}

/* The answer, or 0. */
RSCOPE_INLINE __u32 rscope_shortcut_find(const struct rscope_shortcut *shortcut, __u32 check)
{
	for (int i = 0; shortcut && i < RSCOPE_SHORTCUT_WAYS; i++)
		if (shortcut->ways[i].check == check)
			return shortcut->ways[i].answer;
	return 0;
}

RSCOPE_INLINE void rscope_shortcut_add(struct rscope_shortcut *shortcut, __u32 check, __u32 answer)
{
	for (int i = RSCOPE_SHORTCUT_WAYS - 1; i; i--)
		shortcut->ways[i] = shortcut->ways[i - 1];
	shortcut->ways[0] = (struct rscope_shortcut_way){ answer, check };
}

/* For when the return path's own entry changes. */
RSCOPE_INLINE void rscope_drop_shortcut(const struct rscope_key *key)
{
	struct rscope_shortcut *shortcut =
		rscope_shortcut_for(rscope_shortcut_hash(&key->src, &key->dst, key->id));

	if (shortcut)
		*shortcut = (struct rscope_shortcut){ 0 };
}
