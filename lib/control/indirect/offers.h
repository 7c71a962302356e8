/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Pointer tables, and the QPs whose indirect writes the tc program resolves in them. */
#pragma once

#include "control/enrolled.h"
#include "control/handover.h"
#include "control/links.h"
#include "util/hash.h"

struct rscope_offers {
	struct rscope_links *links;
	struct rscope_hash all;	   /* each value starts with its struct rscope_enrolled */
	struct rscope_hash tables; /* by their maps' ids */
	struct rscope_hash
		awaited; /* the tags of the last agent's, which their owners will repeat */
};

void rscope_offers_init(struct rscope_offers *offers, struct rscope_links *links);
void rscope_offers_free(struct rscope_offers *offers);

/* Writes them down and forgets them, leaving them in the programs' maps. */
void rscope_offers_hand_over(struct rscope_offers *offers, struct rscope_handover *handover);
void rscope_offers_restore(struct rscope_offers *offers, struct rscope_handover *handover);

/* Returns a descriptor, or a negative errno. */
int rscope_offers_make_table(const struct rscope_offers *offers,
			     const struct rscope_offer_request *request,
			     struct rscope_error *error);

int rscope_offers_add(struct rscope_offers *offers, const struct rscope_enrolled *qp,
		      const struct rscope_offer_request *request, int table_fd,
		      struct rscope_error *error);
void rscope_offers_remove(struct rscope_offers *offers, struct rscope_enrolled *qp);

/* Removes the client's offer that has the tag, if there is one. */
void rscope_offers_revoke(struct rscope_offers *offers, const struct rscope_client *client,
			  uint32_t tag);

/* Frees a table that is no longer offered. One at a time, since the kernel takes a while. */
void rscope_offers_sweep(struct rscope_offers *offers);

/* Returns 0 or -ENOMEM. */
int rscope_offers_report(const struct rscope_offers *offers, struct rscope_control *control);
