// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The control socket's requests, from root and from a user, with any shared memory. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "control/parts.h"
#include "support/fuzz.h"

static int shared_memory(struct input *input)
{
	int fd = memfd_create("shared", MFD_ALLOW_SEALING);
	size_t length;
	uint8_t *bytes = take_run(input, &length);

	require(write(fd, bytes, length) == (ssize_t)length);
	require(!ftruncate(fd, sizeof(struct rscope_accounts) + sizeof(struct rscope_group_page)));
	require(!fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW));
	free(bytes);
	return fd;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rscope_client clients[] = { { .peer = { getpid(), 0, 0 }, .sees_all = true },
					   { .peer = { getpid(), 1000, 1000 } } };
	struct rscope_control_parts *parts = control_start();
	struct input input = { data, size };

	while (input.size) {
		struct rscope_exchange exchange = { .passed = -1, .returned = -1 };
		uint8_t how;
		int err;

		take(&input, &how, sizeof(how));
		take(&input, &exchange.request, sizeof(exchange.request));
		if (how & 2)
			exchange.passed = shared_memory(&input);
		err = rscope_request_ops.answer(parts, &clients[how & 1], &exchange);
		require(!err || err == -ENOENT || *exchange.words.text);
		rscope_close_if_open(&exchange.passed);
		rscope_close_if_open(&exchange.returned);
	}
	control_end();
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(clients); i++) {
		rscope_request_ops.on_disconnect(parts, &clients[i]);
		if (clients[i].accounts)
			munmap(clients[i].accounts, sizeof(*clients[i].accounts));
	}
	return 0;
}
