/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A hash table from a struct rscope_key to a fixed-size value that never moves. */
#pragma once

#include <stddef.h>

#include "datapath/wire/packet.h"

struct rscope_hash_node {
	struct rscope_hash_node *chained;
	struct rscope_key key;
	struct rscope_hash_node *older;
	struct rscope_hash_node *newer;
	__u64 value[];
};

struct rscope_hash_slab;

struct rscope_hash {
	struct rscope_hash_node **chains;
	struct rscope_hash_node *oldest;
	struct rscope_hash_node *newest;
	size_t chain_count;
	size_t count;
	size_t value_size;
	__u64 seeds[4];
	bool pooled;
	struct rscope_hash_slab *slab;	/* the newest */
	struct rscope_hash_node *spare; /* those that were removed from a pooled table */
};

void rscope_hash_init(struct rscope_hash *hash, size_t value_size);

/* For a table that may grow large. It is quicker, and gives no memory back until it is cleared. */
void rscope_hash_init_pooled(struct rscope_hash *hash, size_t value_size);

void rscope_hash_clear(struct rscope_hash *hash);

/*
 * Clears a pooled table, showing each value to @see until that returns other than 0, which this
 * then returns. Memory is given back on the way. @see must not use the table.
 */
int rscope_hash_drain(struct rscope_hash *hash,
		      int (*see)(const struct rscope_key *key, const void *value, void *context),
		      void *context);

void *rscope_hash_find(const struct rscope_hash *hash, const struct rscope_key *key);

/* A new value is all zeroes. Returns NULL if there is no memory for it. */
void *rscope_hash_find_or_add(struct rscope_hash *hash, const struct rscope_key *key);

void rscope_hash_remove(struct rscope_hash *hash, void *value);

static inline struct rscope_hash_node *rscope_hash_node_of(const void *value)
{
	return (void *)((const char *)value - offsetof(struct rscope_hash_node, value));
}

static inline const struct rscope_key *rscope_hash_key(const void *value)
{
	return &rscope_hash_node_of(value)->key;
}

/* A pooled table's value may be asked even after its removal, which sets its scope to all ones. */
static inline bool rscope_hash_has_key(const void *value, const struct rscope_key *key)
{
	const struct rscope_key *own = rscope_hash_key(value);

	return !((own->id ^ key->id) | (own->scope ^ key->scope)) &&
	       rscope_addr_equal(&own->src, &key->src) && rscope_addr_equal(&own->dst, &key->dst);
}

/* A digest of the text, in the key's addresses, for things that are known by name. */
struct rscope_key rscope_text_key(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* In the order of adding. NULL gives the first, and comes after the last. */
void *rscope_hash_next(const struct rscope_hash *hash, const void *value);

/* The body may remove the current value. */
#define rscope_hash_for_each(value, hash)                \
	for (void *next_ = rscope_hash_next(hash, NULL); \
	     ((value) = next_) && (next_ = rscope_hash_next(hash, value), true);)
