// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Datagrams from other agents. None is genuine without the key; each is then taken as if so. */
#include "control/parts.h"
#include "support/fuzz.h"
#include "util/clock.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct rscope_peer_key key = { { 1 } };
	struct rscope_control_parts *parts = control_start();
	struct rscope_peer_session session = { 0 };
	struct input input = { data, size };

	while (input.size) {
		struct rscope_peer_datagram datagram = { 0 }, answer;
		uint64_t now_ns = rscope_clock(CLOCK_MONOTONIC);
		size_t length;
		uint8_t *bytes = take_run(&input, &length);

		memcpy(&datagram, bytes, rscope_min(length, sizeof(datagram)));
		free(bytes);
		require(!rscope_peer_is_genuine(&key, &datagram, length, &datagram.message.from,
						&datagram.message.to));
		if (!rscope_peer_size(&datagram))
			continue;
		rscope_peer_admit(&key, &session, &datagram, &answer);
		rscope_parts_receive(parts, &datagram.message, now_ns);
		rscope_outflows_step(&parts->outflows, now_ns);
	}
	control_end();
	return 0;
}
