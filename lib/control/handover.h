/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * What an agent that stops leaves for the next: a file beside its socket, of records of one kind
 * after another. Meanwhile its programs stay on as a relief, for RSCOPE_RELIEF_NS at most.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* In the file's order. */
enum rscope_saved_kind {
	RSCOPE_SAVED_OFFER = 1,
	RSCOPE_SAVED_REPLICA,
	RSCOPE_SAVED_GROUP,
};

struct rscope_handover {
	FILE *file;
	uint64_t until_ns; /* when the relief ends */
	struct rscope_record_head {
		uint32_t kind;
		uint32_t size;
	} next;
};

/* Writing. The first and the last return 0 or a negative errno. */
int rscope_handover_create(struct rscope_handover *handover, const char *socket_path,
			   uint64_t until_ns);
void rscope_handover_put(struct rscope_handover *handover, enum rscope_saved_kind kind,
			 const void *record, size_t size);
int rscope_handover_close(struct rscope_handover *handover);

/* Reading, which removes the file. False if there is none of ours, or its relief has ended. */
bool rscope_handover_open(struct rscope_handover *handover, const char *socket_path,
			  uint64_t now_ns);

/* False after the last of its kind. One of another release's size ends the file. */
bool rscope_handover_take(struct rscope_handover *handover, enum rscope_saved_kind kind,
			  void *record, size_t size);
