// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "util/hash.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util/huge.h"

#define FIRST_CHAINS 64
#define FIRST_SLAB_NODES 4
#define SLAB_GROWTH 8
#define REMOVED_SCOPE (~0U)

struct rscope_hash_slab {
	struct rscope_hash_slab *older;
	size_t bytes;
	size_t used; /* with this header */
};

/* Keys are mostly just written, a word at a time, and a wider load would wait for those stores. */
static inline __u64 pair_at(const struct rscope_key *key, size_t word)
{
	const volatile __u32 __attribute__((may_alias)) *words = (const void *)key;

	return words[word] | (__u64)words[word + 1] << 32;
}

static inline __u64 fold(__u64 a, __u64 b)
{
	__uint128_t product = (__uint128_t)a * b;

	return (__u64)product ^ (__u64)(product >> 64);
}

static inline struct rscope_hash_node **chain_of(const struct rscope_hash *hash,
						 const struct rscope_key *key)
{
	const __u64 *seeds = hash->seeds;
	__u64 hosts = fold(pair_at(key, 0) ^ seeds[0], pair_at(key, 2) ^ seeds[1]) +
		      fold(pair_at(key, 4) ^ seeds[2], pair_at(key, 6) ^ seeds[3]);

	return &hash->chains[fold(hosts ^ pair_at(key, 8), 0x9e3779b97f4a7c15ULL) &
			     (hash->chain_count - 1)];
}

static void chain(struct rscope_hash *hash, struct rscope_hash_node *node)
{
	struct rscope_hash_node **head = chain_of(hash, &node->key);

	node->chained = *head;
	*head = node;
}

static void free_chains(struct rscope_hash *hash)
{
	rscope_huge_free(hash->chains, hash->chain_count * sizeof(struct rscope_hash_node *));
}

static bool grow(struct rscope_hash *hash)
{
	size_t count = hash->chain_count ? hash->chain_count * 2 : FIRST_CHAINS;
	struct rscope_hash_node **chains =
		rscope_huge_alloc(count * sizeof(struct rscope_hash_node *));

	if (!chains)
		return false;
	free_chains(hash);
	hash->chains = chains;
	hash->chain_count = count;
	for (struct rscope_hash_node *node = hash->oldest; node; node = node->newer)
		chain(hash, node);
	return true;
}

void rscope_hash_init(struct rscope_hash *hash, size_t value_size)
{
	*hash = (struct rscope_hash){ .value_size = value_size };
	/* Keys come from the wire, so their sender must not know which ones collide. */
	arc4random_buf(hash->seeds, sizeof(hash->seeds));
}

void rscope_hash_init_pooled(struct rscope_hash *hash, size_t value_size)
{
	rscope_hash_init(hash, value_size);
	hash->pooled = true;
}

static struct rscope_hash_node *carve(struct rscope_hash *hash, size_t size)
{
	struct rscope_hash_slab *slab = hash->slab;

	if (!slab || slab->used + size > slab->bytes) {
		size_t bytes =
			slab ? slab->bytes * SLAB_GROWTH : sizeof(*slab) + size * FIRST_SLAB_NODES;

		if (rscope_huge_span(bytes))
			bytes = RSCOPE_HUGE_PAGE_BYTES;
		slab = rscope_huge_alloc(bytes);
		if (!slab)
			return NULL;
		*slab = (struct rscope_hash_slab){ hash->slab, bytes, sizeof(*slab) };
		hash->slab = slab;
	}
	slab->used += size;
	return (void *)((char *)slab + slab->used - size);
}

static size_t node_bytes(const struct rscope_hash *hash)
{
	return sizeof(struct rscope_hash_node) + hash->value_size +
	       -hash->value_size % sizeof(__u64);
}

static struct rscope_hash_node *new_node(struct rscope_hash *hash)
{
	struct rscope_hash_node *node = hash->spare;
	size_t size = node_bytes(hash);

	if (!hash->pooled)
		return calloc(1, size);
	if (!node)
		return carve(hash, size);
	hash->spare = node->chained;
	return memset(node, 0, size);
}

void rscope_hash_clear(struct rscope_hash *hash)
{
	for (struct rscope_hash_node *node = hash->oldest, *next; node && !hash->pooled;
	     node = next) {
		next = node->newer;
		free(node);
	}
	for (struct rscope_hash_slab *slab; (slab = hash->slab);) {
		hash->slab = slab->older;
		rscope_huge_free(slab, slab->bytes);
	}
	free_chains(hash);
	hash->chains = NULL;
	hash->oldest = hash->newest = hash->spare = NULL;
	hash->chain_count = hash->count = 0;
}

int rscope_hash_drain(struct rscope_hash *hash,
		      int (*see)(const struct rscope_key *key, const void *value, void *context),
		      void *context)
{
	struct rscope_hash_slab *oldest = NULL, *slab;
	int err = 0;

	while ((slab = hash->slab)) {
		hash->slab = slab->older;
		slab->older = oldest;
		oldest = slab;
	}
	rscope_hash_clear(hash);
	while ((slab = oldest)) {
		for (size_t at = sizeof(*slab); at < slab->used && !err; at += node_bytes(hash)) {
			const struct rscope_hash_node *node = (const void *)((char *)slab + at);

			if (node->key.scope != REMOVED_SCOPE)
				err = see(&node->key, node->value, context);
		}
		oldest = slab->older;
		rscope_huge_free(slab, slab->bytes);
	}
	return err;
}

void *rscope_hash_find(const struct rscope_hash *hash, const struct rscope_key *key)
{
	if (!hash->count)
		return NULL;
	for (struct rscope_hash_node *node = *chain_of(hash, key); node; node = node->chained)
		if (rscope_hash_has_key(node->value, key))
			return node->value;
	return NULL;
}

void *rscope_hash_find_or_add(struct rscope_hash *hash, const struct rscope_key *key)
{
	void *value = rscope_hash_find(hash, key);
	struct rscope_hash_node *node;

	if (value)
		return value;
	if (2 * hash->count >= hash->chain_count && !grow(hash))
		return NULL;
	node = new_node(hash);
	if (!node)
		return NULL;
	node->key = *key;
	node->older = hash->newest;
	*(hash->newest ? &hash->newest->newer : &hash->oldest) = node;
	hash->newest = node;
	hash->count++;
	chain(hash, node);
	return node->value;
}

void rscope_hash_remove(struct rscope_hash *hash, void *value)
{
	struct rscope_hash_node *node = rscope_hash_node_of(value),
				**link = chain_of(hash, &node->key);

	while (*link != node)
		link = &(*link)->chained;
	*link = node->chained;
	*(node->older ? &node->older->newer : &hash->oldest) = node->newer;
	*(node->newer ? &node->newer->older : &hash->newest) = node->older;
	hash->count--;
	if (hash->pooled) {
		node->key.scope = REMOVED_SCOPE;
		node->chained = hash->spare;
		hash->spare = node;
	} else {
		free(node);
	}
}

struct rscope_key rscope_text_key(const char *format, ...)
{
	struct rscope_key key = { 0 };
	va_list arguments;
	char text[512];

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	for (const char *byte = text; *byte; byte++) {
		for (__u32 i = 0; i < RSCOPE_ARRAY_SIZE(key.src.words); i++) {
			key.src.words[i] = rscope_mix(key.src.words[i] + i, *byte);
			key.dst.words[i] = rscope_mix(key.dst.words[i], key.src.words[i]);
		}
	}
	return key;
}

void *rscope_hash_next(const struct rscope_hash *hash, const void *value)
{
	struct rscope_hash_node *node = value ? rscope_hash_node_of(value)->newer : hash->oldest;

	return node ? node->value : NULL;
}
