// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "dgram/batch.h"

#include <errno.h>
#include <netinet/udp.h>
#include <string.h>

#include "dgram/crc.h"

/* UDP_MAX_SEGMENTS in Linux 6.1. */
#define MOST_JOINED 64

/* What has been summed should still be in the cache when Linux copies it. */
#define BATCH_BYTES (128 << 10)

/* Up to here, gathering a lone datagram is cheaper than having Linux do it. */
#define SMALL_DATAGRAM 4096

/* Only the last datagram of a joined packet may be short. */
static bool can_join(const struct dgram_packet *packet, const struct dgram_route *route,
		     uint16_t bytes)
{
	return packet->route == route && !route->refuses_offload &&
	       packet->datagrams < MOST_JOINED &&
	       packet->bytes == packet->datagrams * packet->each_bytes &&
	       bytes <= packet->each_bytes && packet->bytes + bytes <= DGRAM_LARGEST_PAYLOAD;
}

static void ask_for_segmentation(struct msghdr *message, struct dgram_packet *packet)
{
	struct cmsghdr *control = memset(packet->control, 0, sizeof(packet->control));

	control->cmsg_len = CMSG_LEN(sizeof(packet->each_bytes));
	control->cmsg_level = SOL_UDP;
	control->cmsg_type = UDP_SEGMENT;
	memcpy(CMSG_DATA(control), &packet->each_bytes, sizeof(packet->each_bytes));
	message->msg_control = control;
	message->msg_controllen = sizeof(packet->control);
}

static void start_packet(struct dgram_batch *batch, struct dgram_route *route, uint16_t bytes)
{
	batch->packets[batch->packet_count] =
		(struct dgram_packet){ .route = route, .each_bytes = bytes };
	batch->messages[batch->packet_count++].msg_hdr = (struct msghdr){
		.msg_name = &route->address,
		.msg_namelen = dgram_address_bytes(route->address.any.sa_family),
		.msg_iov = batch->vectors[batch->datagram_count],
	};
}

static void frame_payload(struct dgram_frame *frame, struct iovec *vectors,
			  const struct dgram_parts *parts)
{
	uint32_t crc;

	frame->header = parts->header;
	memset(frame->trailer, 0, sizeof(frame->trailer));
	crc = dgram_crc_add(DGRAM_CRC_START, &frame->header, parts->header_bytes);
	crc = dgram_crc_add(crc, parts->payload, parts->payload_bytes);
	crc = dgram_crc_on_wire(dgram_crc_add(crc, frame->trailer, parts->pad));
	memcpy(frame->trailer + parts->pad, &crc, sizeof(crc));
	vectors[0] = (struct iovec){ &frame->header, parts->header_bytes };
	vectors[1] = (struct iovec){ (void *)(parts->payload ?: ""), parts->payload_bytes };
	vectors[2] = (struct iovec){ frame->trailer, parts->pad + RSCOPE_DGRAM_CRC_BYTES };
}

bool dgram_batch_add(struct dgram_batch *batch, struct dgram_route *route,
		     const struct dgram_parts *parts)
{
	uint16_t bytes =
		parts->header_bytes + parts->payload_bytes + parts->pad + RSCOPE_DGRAM_CRC_BYTES;
	uint32_t index = batch->datagram_count;
	struct dgram_packet *packet;
	struct msghdr *message;

	if (index == DGRAM_BATCH_DATAGRAMS)
		return false;
	if (!index || !can_join(&batch->packets[batch->packet_count - 1], route, bytes)) {
		if (batch->packet_count == DGRAM_BATCH_PACKETS ||
		    batch->bytes + bytes > BATCH_BYTES)
			return false;
		start_packet(batch, route, bytes);
	}
	packet = &batch->packets[batch->packet_count - 1];
	message = &batch->messages[batch->packet_count - 1].msg_hdr;
	frame_payload(&batch->frames[index], batch->vectors[index], parts);
	message->msg_iovlen += RSCOPE_ARRAY_SIZE(batch->vectors[index]);
	packet->bytes += bytes;
	if (++packet->datagrams == 2)
		ask_for_segmentation(message, packet);
	batch->bytes += bytes;
	batch->datagram_count++;
	return true;
}

static int send_small(const struct dgram_batch *batch, int fd)
{
	const struct msghdr *message = &batch->messages[0].msg_hdr;
	uint8_t whole[SMALL_DATAGRAM], *end = whole;

	for (size_t i = 0; i < message->msg_iovlen; i++)
		end = mempcpy(end, message->msg_iov[i].iov_base, message->msg_iov[i].iov_len);
	return sendto(fd, whole, batch->bytes, 0, message->msg_name, message->msg_namelen) < 0 ? -1
											       : 1;
}

int dgram_batch_send(struct dgram_batch *batch, int fd)
{
	int sent = batch->datagram_count == 1 && batch->bytes <= SMALL_DATAGRAM
			   ? send_small(batch, fd)
			   : sendmmsg(fd, batch->messages, batch->packet_count, 0);

	return sent < 0 ? -errno : sent;
}

/*
 * Linux will not segment for a device without checksum offload (EIO), nor past an MTU that has
 * shrunk (EINVAL or EMSGSIZE). Single datagrams it can always sum and fragment.
 */
bool dgram_batch_give_up_offload(struct dgram_batch *batch, int code, uint32_t mtu)
{
	struct dgram_route *route = batch->packets[0].route;

	if (batch->packets[0].datagrams < 2 || (code != EIO && code != EINVAL && code != EMSGSIZE))
		return false;
	dgram_measure_route(route, mtu);
	route->refuses_offload = true;
	return true;
}
