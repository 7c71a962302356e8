// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A table's pointers. */
#include "verbs/indirect/table.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "verbs/last_error.h"

struct rscope_pointer_table *rscope_create_table(struct rscope_agent *agent, struct ibv_mr *mr,
						 uint32_t slots)
{
	struct rscope_pointer_table *table;

	if (!slots || slots > RSCOPE_MAX_SLOTS) {
		rscope_refuse(EINVAL, "a table cannot have %u slots; give 1 to %d", slots,
			      RSCOPE_MAX_SLOTS);
		return NULL;
	}
	if (!mr || !mr->addr || !mr->length || mr->length > PTRDIFF_MAX) {
		rscope_refuse(EINVAL, "the region has no address or no length; give one that "
				      "ibv_reg_mr() made of the process's memory");
		return NULL;
	}
	table = calloc(1, sizeof(*table) + slots * sizeof(table->pointers[0]));
	if (!table) {
		rscope_lack("a table");
		return NULL;
	}
	table->agent = agent;
	table->mr = mr;
	table->slots = slots;
	table->offset_bits = 64 - __builtin_clzll((mr->length - 1) | 1);
	table->generation = 1;
	table->retiring.timer = -1;
	pthread_mutex_init(&table->lock, NULL);
	LIST_INIT(&table->offers);
	return table;
}

int rscope_record_landings(struct rscope_pointer_table *table, uint32_t receives)
{
	if (!receives || receives >= RSCOPE_LANDING_RECORDS)
		return rscope_refuse(EINVAL,
				     "landings cannot be recorded for %u receives; give 1 to %d",
				     receives, RSCOPE_LANDING_RECORDS - 1);
	if (table->shared.words || !LIST_EMPTY(&table->offers))
		return rscope_refuse(EBUSY,
				     "the table has been offered; ask for landings before that");
	/* More than there are receives, so that a write which finds no record would find no
	 * receive. */
	table->ring = 2U << (31 - __builtin_clz(receives));
	return 0;
}

int rscope_destroy_table(struct rscope_pointer_table *table)
{
	bool offered;

	pthread_mutex_lock(&table->lock);
	offered = !LIST_EMPTY(&table->offers);
	pthread_mutex_unlock(&table->lock);
	if (offered)
		return rscope_refuse(EBUSY, "the table is on offer; first revoke each offer");
	if (table->shared.words) {
		munmap(table->shared.words,
		       rscope_table_words(table->slots, table->ring) * sizeof(__u64));
		close(table->shared.fd);
	}
	if (table->retiring.timer >= 0)
		close(table->retiring.timer);
	pthread_mutex_destroy(&table->lock);
	free(table);
	return 0;
}

struct rscope_buffer rscope_buffer_at(const struct rscope_pointer_table *table, __u64 pointer)
{
	if (!pointer)
		return (struct rscope_buffer){ 0 };
	return (struct rscope_buffer){
		.addr = (char *)table->mr->addr +
			rscope_pointer_offset(pointer, table->offset_bits),
		.length = rscope_pointer_length(pointer, table->offset_bits),
	};
}

static int pack(const struct rscope_pointer_table *table, void *addr, size_t length, __u64 *pointer)
{
	const struct ibv_mr *mr = table->mr;
	__u64 offset = (uintptr_t)addr - (uintptr_t)mr->addr;
	__u64 longest = rscope_pointer_length(UINT64_MAX, table->offset_bits);

	if (!length || offset >= mr->length || length > mr->length - offset)
		return rscope_refuse(
			EINVAL,
			"%zu bytes at %p are not a buffer in the region; give 1 or more "
			"of the %zu at %p",
			length, addr, mr->length, mr->addr);
	if (length > longest)
		return rscope_refuse(
			ERANGE,
			"a pointer into a region of %zu bytes covers %llu at most; use a "
			"shorter buffer, or a smaller region",
			mr->length, longest);
	*pointer = rscope_pack_pointer(offset, length, table->offset_bits);
	return 0;
}

static void move(struct rscope_pointer_table *table, __u32 slot, __u64 pointer)
{
	struct rscope_table_offer *offer;

	table->pointers[slot] = pointer;
	table->generation++;
	if (table->shared.words)
		__atomic_store_n(&table->shared.words[slot], pointer, __ATOMIC_RELEASE);
	LIST_FOREACH(offer, &table->offers, link) {
		/* A client that cannot follow must not go on writing to the old buffer. */
		if (offer->method->offer.move && offer->method->offer.move(offer, slot))
			rscope_force_qp(&offer->qp, IBV_QPS_ERR);
	}
}

int rscope_swap_pointer(struct rscope_pointer_table *table, uint32_t slot, void *addr,
			size_t length, struct rscope_buffer *old)
{
	__u64 pointer = 0;
	int err = rscope_check_slot(slot, table->slots);

	if (!err && addr)
		err = pack(table, addr, length, &pointer);
	if (err)
		return err;
	pthread_mutex_lock(&table->lock);
	if (old)
		*old = rscope_buffer_at(table, table->pointers[slot]);
	if (pointer != table->pointers[slot])
		move(table, slot, pointer);
	pthread_mutex_unlock(&table->lock);
	return 0;
}

int rscope_set_pointer(struct rscope_pointer_table *table, uint32_t slot, void *addr, size_t length)
{
	return rscope_swap_pointer(table, slot, addr, length, NULL);
}
