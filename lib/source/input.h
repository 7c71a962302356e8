/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* A reader of a file or a pipe that decompresses, counts its bytes, and can be told to stop. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct rscope_input_control {
	int stop_fd;	       /* once readable, streams end; -1 for never */
	pthread_mutex_t *held; /* if any, the reader's; it is let go while waiting for bytes */
	bool stopped;	       /* a stream has ended for that reason */
	uint64_t bytes_read;   /* before decompression; updated atomically */
};

/*
 * "-" is standard input. Returns NULL and sets errno on failure. Reading compressed data fails
 * with EBADMSG where it is damaged, ENODATA where it is cut, and ENOMEM if it needs over 128 MiB.
 */
struct rscope_input *rscope_input_new(const char *path, struct rscope_input_control *control);
void rscope_input_free(struct rscope_input *input);

/* As read(2). */
ssize_t rscope_input_read(struct rscope_input *input, void *buffer, size_t size);

/* A regular file, so no read waits for a writer. */
bool rscope_input_is_file(const struct rscope_input *input);

/* The same as a stdio stream. */
FILE *rscope_input_open(const char *path, struct rscope_input_control *control);

/* The next byte, which stays in the stream, or EOF. */
int rscope_input_peek(FILE *stream);
