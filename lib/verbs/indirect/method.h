/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The ways to make an indirect write. Each has a server's half and a client's, in one file. */
#pragma once

#include "verbs/indirect/description.h"
#include "verbs/indirect/queue_pair.h"

/*
 * Calls that return an int give 0 or a worded errno. All but open and release are made under the
 * table's lock. Move, close, mark and take may be NULL.
 */
struct rscope_offer_ops {
	size_t state_size;

	/* Fills in the method's part of @terms. Release follows, even if it fails. */
	int (*open)(struct rscope_table_offer *offer, struct rscope_terms *terms);
	void (*release)(struct rscope_table_offer *offer);

	/* The slot's pointer has changed. It is also called for each slot of a new offer. */
	int (*move)(struct rscope_table_offer *offer, __u32 slot);

	/* offer->closed has been set, and new writes are to be refused. */
	void (*close)(struct rscope_table_offer *offer);

	/*
	 * Notes the writes that may have seen a pointer as it was before now, and tells whether
	 * they have ended. A full barrier precedes mark, which is not called again until they have.
	 */
	void (*mark)(struct rscope_table_offer *offer);
	bool (*has_passed)(struct rscope_table_offer *offer);

	/* Sees each completion of the QP. Returns false if @wc is now the application's. */
	bool (*take)(struct rscope_table_offer *offer, enum rscope_purpose purpose,
		     struct ibv_wc *wc);
};

/* A method of one work request has address alone. The others have the rest. */
struct rscope_writer_ops {
	void (*address)(struct rscope_writer *writer, struct ibv_send_wr *wr, __u32 slot,
			__u32 offset);

	size_t state_size;
	__u32 own_sges; /* of each request's, which a write cannot use */
	int (*open)(struct rscope_writer *writer);
	void (*release)(struct rscope_writer *writer);

	/* Begins the newest write. After a failure, that is forgotten. */
	int (*start)(struct rscope_writer *writer);

	/* Takes a successful completion, and returns true if the oldest write ends with it. */
	bool (*step)(struct rscope_writer *writer, enum rscope_purpose purpose,
		     const struct ibv_wc *wc);

	/* Whether a receive that has succeeded holds what is for another. It words why. Or NULL. */
	bool (*is_misplaced)(struct rscope_writer *writer, enum rscope_purpose purpose,
			     const struct ibv_wc *wc);

	int (*pause)(struct rscope_writer *writer); /* or NULL */
};

struct rscope_method {
	const char *name;
	__u32 max_slots;
	bool tells_landings;
	const char *if_late; /* why an offer may not pass its mark, and what to do */
	struct rscope_offer_ops offer;
	struct rscope_writer_ops writer;
};

extern const struct rscope_method rscope_offload, rscope_window, rscope_read_write, rscope_rpc;

/* NULL for RSCOPE_INDIRECT_AUTO, and for what is no method. */
const struct rscope_method *rscope_find_method(enum rscope_indirect_method method);

/* Returns 0, or a worded errno. */
int rscope_check_slot(__u32 slot, __u32 slots);
