// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/pcap.h"

#include <errno.h>
#include <pcap/pcap.h>
#include <string.h>

#define MICROSECOND_MAGIC 0xa1b2c3d4
#define NANOSECOND_MAGIC 0xa1b23c4d

/* libpcap's limit, for every link type that carries RDMA. */
#define MOST_CAPTURED_BYTES 262144

struct record_header {
	uint32_t seconds;
	int32_t ticks;
	uint32_t captured;
	uint32_t wire_bytes;
};

/* Peeks at the header if the file is of today's version and in this machine's byte order. */
static uint32_t usual_tick_ns(struct rscope_blocks *blocks)
{
	struct pcap_file_header header;

	if (!rscope_blocks_peek(blocks, sizeof(header.magic)))
		return 0;
	memcpy(&header.magic, blocks->ready.bytes, sizeof(header.magic));
	if ((header.magic != MICROSECOND_MAGIC && header.magic != NANOSECOND_MAGIC) ||
	    !rscope_blocks_peek(blocks, sizeof(header)))
		return 0;
	memcpy(&header, blocks->ready.bytes, sizeof(header));
	if (header.version_major != PCAP_VERSION_MAJOR ||
	    header.version_minor != PCAP_VERSION_MINOR)
		return 0;
	return header.magic == MICROSECOND_MAGIC ? 1000 : 1;
}

bool rscope_pcap_open(struct rscope_pcap *pcap, struct rscope_blocks *blocks)
{
	size_t header_bytes = sizeof(struct pcap_file_header);
	char detail[PCAP_ERRBUF_SIZE];
	FILE *stream;

	*pcap = (struct rscope_pcap){ .blocks = blocks, .tick_ns = usual_tick_ns(blocks) };
	stream = pcap->tick_ns ? fmemopen(blocks->ready.bytes, header_bytes, "r")
			       : rscope_blocks_stream(blocks);
	if (!stream)
		return false;
	pcap->handle = pcap_fopen_offline_with_tstamp_precision(stream, PCAP_TSTAMP_PRECISION_NANO,
								detail);
	if (!pcap->handle) {
		fclose(stream);
		return false;
	}
	pcap->link_type = pcap_datalink(pcap->handle);
	pcap->snap_bytes = pcap_snapshot(pcap->handle);
	if (pcap->tick_ns)
		rscope_blocks_skip(blocks, header_bytes);
	return true;
}

static int next_from_libpcap(struct rscope_pcap *pcap, struct rscope_record *record)
{
	FILE *stream = pcap_file(pcap->handle);
	struct pcap_pkthdr *header;
	const u_char *bytes;
	int result = pcap_next_ex(pcap->handle, &header, &bytes);

	if (result == PCAP_ERROR)
		return ferror(stream) ? pcap->blocks->err : feof(stream) ? -ENODATA : -EBADMSG;
	if (result != 1)
		return 0;
	/* The file's seconds are unsigned, and the handle was opened for nanoseconds. */
	*record = (struct rscope_record){
		.arrival.now = (uint32_t)header->ts.tv_sec * RSCOPE_SECOND + header->ts.tv_usec,
		.arrival.wire_bytes = header->len,
		.bytes = bytes,
		.captured = header->caplen,
		.link_type = pcap->link_type,
	};
	return 1;
}

int rscope_pcap_next(struct rscope_pcap *pcap, struct rscope_record *record)
{
	const struct rscope_record_shape shape = { offsetof(struct record_header, captured),
						   sizeof(struct record_header),
						   sizeof(struct record_header) };
	struct record_header header;
	const uint8_t *bytes;

	if (!pcap->tick_ns)
		return next_from_libpcap(pcap, record);
	bytes = rscope_blocks_peek(pcap->blocks, sizeof(header));
	if (!bytes)
		return rscope_blocks_shortfall(pcap->blocks);
	memcpy(&header, bytes, sizeof(header));
	if (header.captured > MOST_CAPTURED_BYTES)
		return -EBADMSG;
	bytes = rscope_blocks_peek(pcap->blocks, sizeof(header) + header.captured);
	if (!bytes)
		return rscope_blocks_shortfall(pcap->blocks);
	rscope_blocks_skip(pcap->blocks, sizeof(header) + header.captured);
	*record = (struct rscope_record){
		.arrival.now =
			header.seconds * RSCOPE_SECOND + (int64_t)header.ticks * pcap->tick_ns,
		.arrival.wire_bytes = header.wire_bytes,
		.bytes = bytes + sizeof(header),
		.ahead = rscope_blocks_scout(pcap->blocks, sizeof(header) + header.captured, shape),
		.captured = rscope_min(header.captured, pcap->snap_bytes),
		.link_type = pcap->link_type,
	};
	return 1;
}

void rscope_pcap_free(struct rscope_pcap *pcap)
{
	if (pcap->handle)
		pcap_close(pcap->handle);
}
