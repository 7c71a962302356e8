// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "load.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <string.h>
#include <sys/socket.h>

#include "datapath/wire/net.h"
#include "datapath/wire/roce.h"

#define SERVER 0x0afffffe
#define CLIENTS 0x0a000001
#define FIRST_SERVER_QPN 0x100
#define FIRST_CLIENT_QPN 0x800000
#define SEND_BATCH (2 * LOAD_BURST)

struct headers {
	struct rscope_ethernet ethernet;
	struct rscope_ipv4 ip;
	union {
		struct rscope_tcp tcp;
		struct {
			struct rscope_udp udp;
			struct rscope_bth bth;
			struct rscope_aeth aeth;
		} RSCOPE_PACKED;
	};
} RSCOPE_PACKED;

struct load load_of(const char *kind, uint32_t qps)
{
	static const char *const kinds[] = { "roce", "flood", "udp", "tcp" };

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(kinds) && qps; i++)
		if (!strcmp(kind, kinds[i]))
			return (struct load){ .kind = i, .qps = qps, .qps_a_host = 200 };
	errx(2, "there is no load '%s' of %u QPs", kind, qps);
}

static void fill_roce(struct headers *headers, uint32_t qp, uint32_t psn, bool answer)
{
	uint32_t server_qpn = FIRST_SERVER_QPN + qp, client_qpn = FIRST_CLIENT_QPN + qp;

	headers->udp.src_port = htons(rscope_derived_port(server_qpn, client_qpn));
	headers->udp.dst_port = htons(RSCOPE_PORT_ROCE);
	headers->bth.opcode = answer ? RSCOPE_ACKNOWLEDGE : RSCOPE_WRITE_ONLY;
	headers->bth.qpn = htonl((answer ? client_qpn : server_qpn) & RSCOPE_24_BITS);
	headers->bth.psn = htonl((psn & RSCOPE_24_BITS) | (answer ? 0 : RSCOPE_BTH_ACK_REQUEST));
}

size_t load_next(struct load *load, uint8_t frame[LOAD_FRAME_ROOM])
{
	uint64_t request = load->position / SEND_BATCH * LOAD_BURST + load->position % LOAD_BURST;
	bool answer = load->position++ / LOAD_BURST % 2 && load->kind != LOAD_FLOOD;
	uint32_t qp = load->first_qp + request % load->qps, round = request / load->qps;
	uint32_t client = CLIENTS + qp / load->qps_a_host;
	size_t length =
		offsetof(struct headers, aeth) + RSCOPE_ICRC_BYTES +
		(answer ? sizeof(struct rscope_aeth) : sizeof(struct rscope_reth) + LOAD_PAYLOAD);
	struct headers *headers = memset(frame, 0, length);

	headers->ethernet = (struct rscope_ethernet){ { 2 }, { 2, 1 }, htons(RSCOPE_ETH_IPV4) };
	headers->ip = (struct rscope_ipv4){
		.version_words = 0x45,
		.length = htons(length - sizeof(headers->ethernet)),
		.id = htons(round + 1),
		.ttl = 64,
		.protocol = load->kind == LOAD_TCP ? RSCOPE_IP_TCP : RSCOPE_IP_UDP,
		.src = htonl(answer ? SERVER : client),
		.dst = htonl(answer ? client : SERVER),
	};
	if (load->kind == LOAD_TCP) {
		headers->tcp = (struct rscope_tcp){ .src_port = htons(1024 + qp),
						    .dst_port = htons(443),
						    .seq = htonl(round * LOAD_PAYLOAD),
						    .words = 5 << 4,
						    .flags = RSCOPE_TCP_ACK };
		return length;
	}
	headers->udp = (struct rscope_udp){ htons(1024 + qp), htons(443),
					    htons(length - offsetof(struct headers, udp)), 0 };
	if (load->kind == LOAD_FLOOD)
		qp = rscope_mix(rscope_mix(1, load->position), 2) % (FIRST_CLIENT_QPN / 2) +
		     FIRST_CLIENT_QPN / 4;
	if (load->kind != LOAD_UDP)
		fill_roce(headers, qp, rscope_mix(rscope_mix(0, qp), 0) + round, answer);
	return length;
}

int load_open(const char *interface)
{
	struct sockaddr_ll link = { AF_PACKET, .sll_ifindex = (int)if_nametoindex(interface) };
	int fd = socket(AF_PACKET, SOCK_RAW, 0);

	if (fd < 0 || bind(fd, (struct sockaddr *)&link, sizeof(link)))
		err(1, "cannot send on %s", interface);
	return fd;
}

void load_send(struct load *load, int fd, uint64_t frames)
{
	uint8_t frame[LOAD_FRAME_ROOM];

	while (frames--) {
		size_t length = load_next(load, frame);

		while (send(fd, frame, length, 0) < 0)
			if (errno != ENOBUFS)
				err(1, "cannot send");
	}
}
