// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A reliable endpoint that is sent anything, while its program posts what the input says. */
#include <arpa/inet.h>

#include "../dgram/seal.h"
#include "dgram/reliable/parts.h"
#include "support/fuzz.h"

#define RECEIVES 4

struct step {
	uint8_t action : 3;
	uint8_t raw : 1;
	uint8_t stranger : 1;
	uint8_t time_passes : 1;
	uint8_t size : 2;
};

static struct rdm_receive receives[RECEIVES];
static bool is_posted[RECEIVES];
static uint8_t message[RDM_EAGER_BYTES + 1];
static int sends;

static void sent(struct rdm_owner *owner, void *cookie, int error)
{
	require(sends-- > 0);
}

static void received(struct rdm_owner *owner, struct rdm_receive *receive,
		     const struct rdm_envelope *envelope, const union rscope_dgram_address *source,
		     int error)
{
	require(is_posted[receive - receives]);
	is_posted[receive - receives] = false;
}

static void lost_peer(struct rdm_owner *owner, const union rscope_dgram_address *peer, int error,
		      bool stranded)
{
}

static void act(struct rdm_endpoint *endpoint, struct rdm_peer *peer, struct step step)
{
	static const size_t lengths[] = { 0, 100, RDM_COPIED_BYTES + 1, sizeof(message) };
	struct rdm_receive *receive = &receives[step.size];

	if (step.action <= 1 && !is_posted[step.size]) {
		is_posted[step.size] = true;
		receive->from = step.action ? peer : NULL;
		rdm_post(endpoint, receive);
	} else if (step.action == 2 && is_posted[step.size]) {
		is_posted[step.size] = !rdm_cancel(endpoint, receive);
	} else if (step.action >= 3 && step.action <= 5) {
		sends++;
		sends -= !!rdm_send(
			peer, &(struct rdm_send_request){ .envelope.length = lengths[step.size],
							  .bytes = message,
							  .promise = step.action - 3,
							  .cookie = &sends });
	}
	if (step.time_passes) {
		endpoint->now_ns += RSCOPE_SECOND;
		rdm_run_timers(endpoint);
	}
}

/* Most datagrams get a right length, stream and CRC, to get past those. */
static void offer(struct rdm_peer *peer, struct input *input, struct step step)
{
	size_t length;
	struct rscope_reliable_preamble *preamble = (void *)take_run(input, &length);

	if (!step.raw && length >= sizeof(*preamble) + RSCOPE_DGRAM_CRC_BYTES) {
		preamble->length = rscope_be16(length);
		preamble->peer_stream = step.stranger ? 0 : rscope_be32(peer->own_stream);
		if (preamble->echo)
			preamble->echo = rscope_be32(peer->out.stamp_ns >> RSCOPE_STAMP_SHIFT);
		seal((uint8_t *)preamble, length);
	}
	rdm_take_packet(peer->endpoint, &peer->route.address, (const uint8_t *)preamble, length);
	free(preamble);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct rdm_attr attr = { .address.ipv4.sin_family = AF_INET,
				 .patience_ns = 4 * RSCOPE_SECOND,
				 .unexpected_bytes = 500 };
	union rscope_dgram_address far = {
		.ipv4 = { AF_INET, htons(9), { inet_addr("192.0.2.2") } }
	};
	struct rdm_owner owner = { sent, received, lost_peer };
	struct input input = { data, size };
	struct rdm_endpoint *endpoint;
	struct rdm_peer *peer;

	require(!rdm_open(&attr, &owner, &endpoint) && !rdm_find_peer(endpoint, &far, &peer));
	for (size_t i = 0; i < RECEIVES; i++) {
		receives[i] = (struct rdm_receive){ .buffer = malloc(1 + 40 * i), .room = 40 * i };
		is_posted[i] = false;
	}
	while (input.size) {
		struct step step;

		take(&input, &step, sizeof(step));
		act(endpoint, peer, step);
		offer(peer, &input, step);
	}
	/* Every send has completed once, and there is nobody to linger for. */
	rdm_forget(peer, 0);
	require(!sends);
	rdm_close(endpoint);
	for (size_t i = 0; i < RECEIVES; i++)
		free(receives[i].buffer);
	return 0;
}
