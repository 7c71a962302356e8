// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The public calls that make things and post work. */
#include "dgram/qp.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dgram/socket.h"
#include "util/descriptor.h"

#define SETTING(field) offsetof(struct rscope_dgram_qp_attr, field)

static const struct {
	size_t offset;
	uint32_t preset;
	uint32_t least;
	uint32_t most;
} settings[] = {
	{ SETTING(max_send_wr), 256, 1, 1 << 16 },
	{ SETTING(max_recv_wr), 256, 1, 1 << 16 },
	{ SETTING(max_assemblies), 64, 1, 1024 },
	{ SETTING(assembly_timeout_ms), 200, 1, 60000 },
	{ SETTING(max_strangers), 4096, 1, 1 << 20 },
	{ SETTING(mtu), UINT16_MAX, 576, UINT32_MAX },
	{ SETTING(socket_buffer_bytes), 4 << 20, 1, 1 << 29 },
	{ SETTING(batch), 8, 1, 64 },
};

static int settle(struct rscope_dgram_qp_attr *attr)
{
	if (attr->address.any.sa_family != AF_INET && attr->address.any.sa_family != AF_INET6)
		return EAFNOSUPPORT;
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(settings); i++) {
		uint32_t *value = (uint32_t *)((char *)attr + settings[i].offset);

		*value = *value ?: settings[i].preset;
		if (*value < settings[i].least || *value > settings[i].most)
			return EINVAL;
	}
	return attr->comp_mask ? EINVAL : 0;
}

static int start(struct rscope_dgram_qp *qp)
{
	int err = settle(&qp->attr);

	if (err)
		return err;
	qp->socket = dgram_socket_open(&qp->attr);
	if (qp->socket < 0)
		return -qp->socket;
	dgram_peers_init(&qp->peers, qp->attr.max_strangers);
	return dgram_receiver_init(&qp->receiver, &qp->attr, &qp->peers, qp->counts) ?:
	       dgram_inbox_init(&qp->inbox, qp->attr.batch) ?:
	       dgram_sender_init(&qp->sender, &qp->attr, &qp->peers, qp->counts, qp->socket);
}

static void *refuse(int code)
{
	errno = code;
	return NULL;
}

struct rscope_dgram_qp *rscope_dgram_create_qp(struct rscope_dgram_qp_attr *attr)
{
	struct rscope_dgram_qp *qp = calloc(1, sizeof(*qp));
	int err;

	if (!qp)
		return NULL;
	qp->attr = *attr;
	qp->socket = qp->notifier = qp->timer = -1;
	err = start(qp);
	if (err) {
		rscope_dgram_destroy_qp(qp);
		return refuse(err);
	}
	*attr = qp->attr;
	return qp;
}

void rscope_dgram_destroy_qp(struct rscope_dgram_qp *qp)
{
	rscope_close_if_open(&qp->notifier);
	rscope_close_if_open(&qp->timer);
	rscope_close_if_open(&qp->socket);
	dgram_sender_free(&qp->sender);
	dgram_inbox_free(&qp->inbox);
	dgram_receiver_free(&qp->receiver);
	dgram_peers_free(&qp->peers);
	free(qp);
}

struct rscope_dgram_mr *rscope_dgram_reg_mr(struct rscope_dgram_qp *qp, void *addr, size_t length)
{
	struct rscope_dgram_mr *mr;
	int err = dgram_receiver_register(&qp->receiver, addr, length, &mr);

	return err ? refuse(err) : mr;
}

void rscope_dgram_dereg_mr(struct rscope_dgram_qp *qp, struct rscope_dgram_mr *mr)
{
	rscope_hash_remove(&qp->receiver.regions, mr);
}

struct rscope_dgram_ah *rscope_dgram_create_ah(struct rscope_dgram_qp *qp,
					       const struct sockaddr *address)
{
	struct dgram_route route = { 0 };
	struct rscope_dgram_ah *peer;
	int err;

	if (address->sa_family != qp->attr.address.any.sa_family)
		return refuse(EAFNOSUPPORT);
	memcpy(&route.address, address, dgram_address_bytes(address->sa_family));
	err = route.address.ipv4.sin_port ? dgram_measure_route(&route, qp->attr.mtu) : EINVAL;
	if (err)
		return refuse(err);
	peer = dgram_peer_get(&qp->peers, &route.address);
	if (!peer)
		return refuse(ENOMEM);
	while (!peer->stream)
		peer->stream = arc4random();
	peer->route = route;
	peer->handles++;
	return peer;
}

void rscope_dgram_destroy_ah(struct rscope_dgram_qp *qp, struct rscope_dgram_ah *ah)
{
	ah->handles--;
	dgram_peer_put(&qp->peers, ah);
}

int rscope_dgram_post_send(struct rscope_dgram_qp *qp, struct rscope_dgram_send_wr *wr,
			   struct rscope_dgram_send_wr **bad_wr)
{
	return dgram_sender_post(&qp->sender, wr, bad_wr);
}

int rscope_dgram_post_recv(struct rscope_dgram_qp *qp, struct rscope_dgram_recv_wr *wr,
			   struct rscope_dgram_recv_wr **bad_wr)
{
	for (; wr; wr = wr->next) {
		int err = dgram_receiver_post(&qp->receiver, wr);

		if (err) {
			*bad_wr = wr;
			return err;
		}
	}
	return 0;
}

uint64_t rscope_dgram_counter(struct rscope_dgram_qp *qp, enum rscope_dgram_counter counter)
{
	if (counter == RSCOPE_DGRAM_SOCKET_DROPS)
		return dgram_socket_drops(qp->socket);
	return counter < DGRAM_COUNTERS ? qp->counts[counter] : 0;
}

const char *rscope_dgram_counter_str(enum rscope_dgram_counter counter)
{
	static const char *const names[DGRAM_COUNTERS] = {
		[RSCOPE_DGRAM_DATAGRAMS_SENT] = "datagrams_sent",
		[RSCOPE_DGRAM_DATAGRAMS_RECEIVED] = "datagrams_received",
		[RSCOPE_DGRAM_SOCKET_DROPS] = "socket_drops",
		[RSCOPE_DGRAM_BAD_HEADER] = "bad_header",
		[RSCOPE_DGRAM_BAD_LENGTH] = "bad_length",
		[RSCOPE_DGRAM_BAD_CRC] = "bad_crc",
		[RSCOPE_DGRAM_BAD_STAG] = "bad_stag",
		[RSCOPE_DGRAM_BAD_BOUNDS] = "bad_bounds",
		[RSCOPE_DGRAM_DUPLICATES] = "duplicates",
		[RSCOPE_DGRAM_STALE] = "stale",
		[RSCOPE_DGRAM_NO_RECEIVE] = "no_receive",
		[RSCOPE_DGRAM_TOO_LONG] = "too_long",
		[RSCOPE_DGRAM_INCOMPLETE] = "incomplete",
	};

	return counter < DGRAM_COUNTERS ? names[counter] : NULL;
}
