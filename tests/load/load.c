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
#include "datapath/wire/tunnels.h"

#define SERVER 0x0afffffe
#define CLIENTS 0x0a000001
#define SWITCH 0xc0000201
#define COLLECTOR 0xc0000202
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
			union {
				struct rscope_aeth aeth;
				struct rscope_reth reth;
			};
		} RSCOPE_PACKED;
	};
} RSCOPE_PACKED;

struct mirror {
	struct rscope_ethernet ethernet;
	struct rscope_ipv4 ip;
	struct rscope_gre gre;
	__be32 sequence;
	struct rscope_erspan_2 erspan;
} RSCOPE_PACKED;

struct load load_of(const char *kind, uint32_t qps)
{
	static const char *const kinds[] = { "roce",   "send",	"read", "marked",
					     "erspan", "flood", "udp",	"tcp" };

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(kinds) && qps; i++)
		if (!strcmp(kind, kinds[i]))
			return (struct load){ .kind = i, .qps = qps, .qps_a_host = 200 };
	errx(2, "there is no load '%s' of %u QPs", kind, qps);
}

static uint8_t opcode_of(enum load_kind kind, bool answer)
{
	if (kind == LOAD_READ)
		return answer ? RSCOPE_READ_RESPONSE_ONLY : RSCOPE_READ_REQUEST;
	if (answer)
		return RSCOPE_ACKNOWLEDGE;
	return kind == LOAD_SEND ? RSCOPE_SEND_ONLY : RSCOPE_WRITE_ONLY;
}

static size_t bytes_after_bth(enum load_kind kind, bool answer)
{
	size_t payload = answer == (kind == LOAD_READ) ? LOAD_PAYLOAD : 0;

	if (answer)
		return sizeof(struct rscope_aeth) + payload;
	return (kind == LOAD_SEND ? 0 : sizeof(struct rscope_reth)) + payload;
}

static void fill_roce(struct headers *headers, enum load_kind kind, uint32_t qp, uint32_t psn,
		      bool answer)
{
	uint32_t server_qpn = FIRST_SERVER_QPN + qp, client_qpn = FIRST_CLIENT_QPN + qp;

	headers->udp.src_port = htons(rscope_derived_port(server_qpn, client_qpn));
	headers->udp.dst_port = htons(RSCOPE_PORT_ROCE);
	headers->bth.opcode = opcode_of(kind, answer);
	headers->bth.qpn = htonl((answer ? client_qpn : server_qpn) & RSCOPE_24_BITS);
	headers->bth.psn = htonl((psn & RSCOPE_24_BITS) | (answer ? 0 : RSCOPE_BTH_ACK_REQUEST));
	if (kind == LOAD_READ && !answer)
		headers->reth.length = htonl(LOAD_PAYLOAD);
	if (kind == LOAD_MARKED && !answer)
		headers->ip.tos = RSCOPE_ECN_CE;
}

static size_t fill_frame(struct load *load, uint8_t *frame)
{
	uint64_t request = load->position / SEND_BATCH * LOAD_BURST + load->position % LOAD_BURST;
	bool answer = load->position++ / LOAD_BURST % 2 && load->kind != LOAD_FLOOD;
	uint32_t qp = load->first_qp + request % load->qps, round = request / load->qps;
	uint32_t client = CLIENTS + qp / load->qps_a_host;
	size_t length = offsetof(struct headers, aeth) + RSCOPE_ICRC_BYTES +
			bytes_after_bth(load->kind, answer);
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
		fill_roce(headers, load->kind, qp, rscope_mix(rscope_mix(0, qp), 0) + round,
			  answer);
	return length;
}

size_t load_next(struct load *load, uint8_t frame[LOAD_FRAME_ROOM])
{
	struct mirror *mirror = (void *)frame;
	size_t length;

	if (load->kind != LOAD_ERSPAN)
		return fill_frame(load, frame);
	length = sizeof(*mirror) + fill_frame(load, frame + sizeof(*mirror));
	*mirror = (struct mirror){
		.ethernet = { { 2 }, { 2, 2 }, htons(RSCOPE_ETH_IPV4) },
		.ip = { .version_words = 0x45,
			.length = htons(length - sizeof(mirror->ethernet)),
			.ttl = 64,
			.protocol = RSCOPE_IP_GRE,
			.src = htonl(SWITCH),
			.dst = htonl(COLLECTOR) },
		.gre = { htons(RSCOPE_GRE_SEQUENCE), htons(RSCOPE_ETH_ERSPAN) },
		.sequence = htonl(load->position),
		.erspan = { .version_vlan = htons(1 << 12), .session = htons(1) },
	};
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
