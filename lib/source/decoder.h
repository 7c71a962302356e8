/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * gzip, zstd, lz4 and xz behind one interface. libarchive has them all, but it holds output back
 * until it has 64 kB, drops that much at a cut, and does not check gzip's CRC.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is left of a buffer. */
struct rscope_span {
	uint8_t *bytes;
	size_t size;
};

struct rscope_codec;

struct rscope_decoder {
	const struct rscope_codec *codec; /* NULL for data that is not compressed */
	void *state;
	size_t wanted;	   /* the input that completes the next block, where the library says */
	bool inside_frame; /* so the data must not end here */
};

/* Chooses by the data's first bytes. Returns 0, -EAGAIN if it needs more of them, or -ENOMEM. */
int rscope_decoder_open(struct rscope_decoder *decoder, struct rscope_span start);

/*
 * Takes from @in and gives to @out, and advances both, even if it then fails. Frames that are
 * joined with cat are one stream. Returns 0, -EBADMSG or -ENOMEM.
 */
int rscope_decode(struct rscope_decoder *decoder, struct rscope_span *in, struct rscope_span *out);

void rscope_decoder_close(struct rscope_decoder *decoder);
