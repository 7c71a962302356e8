// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/blocks.h"

#include <errno.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>

#include "datapath/wire/base.h"
#include "util/thread.h"

#define BLOCK_BYTES (128 * 1024)
#define RING_BLOCKS 16

/* Until then the caller reads for itself, so a small file or a look at its start costs no thread.
 */
#define BLOCKS_BEFORE_THREAD 4

struct block {
	ssize_t size;	     /* 0 at the end, or a negative errno */
	uint64_t bytes_read; /* of the input, to make it */
	bool stopped;
	uint8_t bytes[BLOCK_BYTES];
};

struct reader {
	struct rscope_blocks blocks;
	struct rscope_input_control *control;
	struct rscope_span rest; /* of the current block, behind ->ready */
	uint8_t *joined;	 /* for a record that lies in several blocks */
	size_t joined_room;
	size_t blocks_read;
	bool ended;

	/* These are the thread's once it runs. */
	struct rscope_input *input;
	struct rscope_input_control own;

	struct block *ring; /* NULL until then */
	pthread_t thread;
	pthread_mutex_t lock; /* guards the rest */
	pthread_cond_t moved;
	size_t filled;
	size_t taken; /* the last of which is still in use */
	bool closing;

	struct block *single;
};

static void fill(struct reader *reader, struct block *block)
{
	reader->own.bytes_read = 0;
	block->size = rscope_input_read(reader->input, block->bytes, sizeof(block->bytes));
	if (block->size < 0)
		block->size = -errno;
	block->bytes_read = reader->own.bytes_read;
	block->stopped = reader->own.stopped;
}

static void *read_ahead(void *context)
{
	struct reader *reader = context;
	bool more = true;

	while (more) {
		struct block *block = &reader->ring[reader->filled % RING_BLOCKS];

		fill(reader, block);
		pthread_mutex_lock(&reader->lock);
		reader->filled++;
		pthread_cond_signal(&reader->moved);
		while (reader->filled - reader->taken == RING_BLOCKS - 1 && !reader->closing)
			pthread_cond_wait(&reader->moved, &reader->lock);
		more = block->size > 0 && !reader->closing;
		pthread_mutex_unlock(&reader->lock);
	}
	return NULL;
}

/* If it cannot, the caller goes on reading for itself. */
static void start_thread(struct reader *reader)
{
	reader->ring = malloc(RING_BLOCKS * sizeof(*reader->ring));
	if (reader->ring && rscope_start_thread(&reader->thread, read_ahead, reader)) {
		free(reader->ring);
		reader->ring = NULL;
	}
}

static struct block *take_block(struct reader *reader)
{
	struct block *block;

	if (reader->blocks_read++ == BLOCKS_BEFORE_THREAD && rscope_input_is_file(reader->input))
		start_thread(reader);
	if (!reader->ring) {
		fill(reader, reader->single);
		return reader->single;
	}
	pthread_mutex_lock(&reader->lock);
	while (reader->taken == reader->filled)
		pthread_cond_wait(&reader->moved, &reader->lock);
	block = &reader->ring[reader->taken++ % RING_BLOCKS];
	/* Waking it costs as much as reading a block, so it gets several to do. */
	if (reader->filled - reader->taken == RING_BLOCKS / 2)
		pthread_cond_signal(&reader->moved);
	pthread_mutex_unlock(&reader->lock);
	return block;
}

/* Sees that ->rest has some bytes, or returns false. It may give up the current block. */
static bool find_more(struct reader *reader)
{
	struct rscope_input_control *control = reader->control;
	struct block *block;

	if (reader->rest.size || reader->ended)
		return reader->rest.size;
	if (control->held)
		pthread_mutex_unlock(control->held);
	block = take_block(reader);
	if (control->held)
		pthread_mutex_lock(control->held);
	__atomic_add_fetch(&control->bytes_read, block->bytes_read, __ATOMIC_RELAXED);
	control->stopped |= block->stopped;
	reader->ended = block->size <= 0;
	if (reader->ended)
		reader->blocks.err = (int)block->size;
	else
		reader->rest = (struct rscope_span){ block->bytes, block->size };
	return !reader->ended;
}

/* Moves ->ready to the start of ->joined, with room for @size bytes. */
static bool start_joining(struct reader *reader, size_t size)
{
	struct rscope_span *ready = &reader->blocks.ready;
	uint8_t *joined = size > reader->joined_room ? malloc(size) : reader->joined;

	if (!joined) {
		reader->blocks.err = -ENOMEM;
		return false;
	}
	memmove(joined, ready->bytes, ready->size);
	if (joined != reader->joined) {
		free(reader->joined);
		reader->joined = joined;
		reader->joined_room = size;
	}
	ready->bytes = joined;
	return true;
}

const uint8_t *rscope_blocks_gather(struct rscope_blocks *blocks, size_t size)
{
	struct reader *reader = (struct reader *)blocks;
	struct rscope_span *ready = &blocks->ready, *rest = &reader->rest;

	if (!ready->size) {
		if (!find_more(reader))
			return NULL;
		*ready = *rest;
		rest->size = 0;
	}
	if (ready->size < size && !start_joining(reader, size))
		return NULL;
	while (ready->size < size) {
		size_t part;

		if (!find_more(reader))
			return NULL;
		part = rscope_min(size - ready->size, rest->size);
		memcpy(ready->bytes + ready->size, rest->bytes, part);
		ready->size += part;
		*rest = (struct rscope_span){ rest->bytes + part, rest->size - part };
	}
	return ready->bytes;
}

int rscope_blocks_shortfall(const struct rscope_blocks *blocks)
{
	return blocks->err ?: blocks->ready.size ? -ENODATA : 0;
}

static ssize_t read_stream(void *cookie, char *buffer, size_t size)
{
	struct rscope_blocks *blocks = cookie;

	if (!rscope_blocks_peek(blocks, 1)) {
		errno = -blocks->err;
		return blocks->err ? -1 : 0;
	}
	size = rscope_min(size, blocks->ready.size);
	memcpy(buffer, blocks->ready.bytes, size);
	rscope_blocks_skip(blocks, size);
	return (ssize_t)size;
}

FILE *rscope_blocks_stream(struct rscope_blocks *blocks)
{
	FILE *stream = fopencookie(blocks, "r", (cookie_io_functions_t){ .read = read_stream });

	if (stream)
		__fsetlocking(stream, FSETLOCKING_BYCALLER);
	return stream;
}

struct rscope_blocks *rscope_blocks_open(const char *path, struct rscope_input_control *control)
{
	struct reader *reader = malloc(sizeof(*reader) + sizeof(*reader->single));

	if (!reader)
		return NULL;
	*reader = (struct reader){ .control = control,
				   .own.stop_fd = control->stop_fd,
				   .lock = PTHREAD_MUTEX_INITIALIZER,
				   .moved = PTHREAD_COND_INITIALIZER,
				   .single = (struct block *)(reader + 1) };
	reader->input = rscope_input_new(path, &reader->own);
	if (reader->input)
		return &reader->blocks;
	free(reader);
	return NULL;
}

void rscope_blocks_close(struct rscope_blocks *blocks)
{
	struct reader *reader = (struct reader *)blocks;

	if (reader->ring) {
		pthread_mutex_lock(&reader->lock);
		reader->closing = true;
		pthread_cond_signal(&reader->moved);
		pthread_mutex_unlock(&reader->lock);
		pthread_join(reader->thread, NULL);
	}
	rscope_input_free(reader->input);
	free(reader->ring);
	free(reader->joined);
	free(reader);
}
