// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/input.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "source/decoder.h"

#define BUFFER_BYTES (128 * 1024)

struct rscope_input {
	int fd;
	struct rscope_input_control *control;
	bool recognised;
	int err; /* told once the bytes that came before it have been given */
	struct rscope_decoder decoder;
	struct rscope_span unread; /* of ->raw */
	uint8_t raw[BUFFER_BYTES];
	char cooked[BUFFER_BYTES];
};

static ssize_t wait_and_read(struct rscope_input *input, void *buffer, size_t size)
{
	struct pollfd waits[] = { { input->fd, POLLIN, 0 },
				  { input->control->stop_fd, POLLIN, 0 } };

	if (poll(waits, 2, -1) < 0)
		return -1;
	input->control->stopped = waits[1].revents;
	return input->control->stopped ? 0 : read(input->fd, buffer, size);
}

static ssize_t read_raw(struct rscope_input *input, void *buffer, size_t size)
{
	struct rscope_input_control *control = input->control;
	ssize_t bytes;

	if (control->held)
		pthread_mutex_unlock(control->held);
	do
		bytes = wait_and_read(input, buffer, size);
	while (bytes < 0 && (errno == EINTR || errno == EAGAIN));
	if (control->held)
		pthread_mutex_lock(control->held);
	if (bytes > 0)
		__atomic_add_fetch(&control->bytes_read, bytes, __ATOMIC_RELAXED);
	return bytes;
}

/* Data that ends before it can be told is taken as it is. */
static int recognise(struct rscope_input *input)
{
	struct rscope_span *start = &input->unread;
	int err;

	input->recognised = true;
	*start = (struct rscope_span){ input->raw, 0 };
	do {
		ssize_t bytes =
			read_raw(input, input->raw + start->size, sizeof(input->raw) - start->size);

		if (bytes <= 0)
			return bytes ? -errno : 0;
		start->size += bytes;
		err = rscope_decoder_open(&input->decoder, *start);
	} while (err == -EAGAIN);
	return err;
}

/* It waits only when it has nothing to give, so that a slow pipe is not held up. */
ssize_t rscope_input_read(struct rscope_input *input, void *buffer, size_t size)
{
	struct rscope_span out = { buffer, size };

	if (!input->recognised)
		input->err = recognise(input);
	while (!input->err) {
		ssize_t bytes;

		if (!input->decoder.codec && !input->unread.size)
			return read_raw(input, buffer, size);
		input->err = rscope_decode(&input->decoder, &input->unread, &out);
		if (out.size < size)
			return (ssize_t)(size - out.size);
		if (input->err || input->unread.size)
			continue;
		bytes = read_raw(input, input->raw, sizeof(input->raw));
		if (!bytes && input->decoder.inside_frame && !input->control->stopped)
			input->err = -ENODATA;
		else if (bytes <= 0)
			return bytes;
		input->unread = (struct rscope_span){ input->raw, bytes };
	}
	errno = -input->err;
	return -1;
}

bool rscope_input_is_file(const struct rscope_input *input)
{
	struct stat status;

	return !fstat(input->fd, &status) && S_ISREG(status.st_mode);
}

void rscope_input_free(struct rscope_input *input)
{
	rscope_decoder_close(&input->decoder);
	close(input->fd);
	free(input);
}

struct rscope_input *rscope_input_new(const char *path, struct rscope_input_control *control)
{
	struct rscope_input *input;
	int fd;

	/* Without O_NONBLOCK, opening a FIFO would wait for its writer, deaf to the stop. */
	fd = strcmp(path, "-") ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
			       : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
	if (fd < 0)
		return NULL;
	input = calloc(1, sizeof(*input));
	if (!input) {
		close(fd);
		errno = ENOMEM;
		return NULL;
	}
	input->fd = fd;
	input->control = control;
	return input;
}

static ssize_t read_stream(void *input, char *buffer, size_t size)
{
	return rscope_input_read(input, buffer, size);
}

static int close_stream(void *input)
{
	rscope_input_free(input);
	return 0;
}

FILE *rscope_input_open(const char *path, struct rscope_input_control *control)
{
	cookie_io_functions_t functions = { .read = read_stream, .close = close_stream };
	struct rscope_input *input = rscope_input_new(path, control);
	FILE *stream;

	if (!input)
		return NULL;
	stream = fopencookie(input, "r", functions);
	if (!stream) {
		rscope_input_free(input);
		errno = ENOMEM;
		return NULL;
	}
	setvbuf(stream, input->cooked, _IOFBF, sizeof(input->cooked));
	__fsetlocking(stream, FSETLOCKING_BYCALLER);
	return stream;
}

int rscope_input_peek(FILE *stream)
{
	return ungetc(getc(stream), stream);
}
