// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/capture/file.h"

#include <errno.h>
#include <inttypes.h>
#include <pcap/pcap.h>
#include <string.h>

#include "source/capture/record.h"

static void note_damage(struct rscope_capture_file *file, int code)
{
	if (code == ENODATA)
		rscope_fail(&file->damage, 0,
			    "%s ends in the middle of a packet; the %" PRIu64
			    " whole ones before that are counted",
			    file->name, file->records);
	else
		rscope_fail(&file->damage, 0,
			    "%s cannot be read past packet %" PRIu64
			    " (%s); the packets up to there are counted",
			    file->name, file->records,
			    code == EBADMSG ? "it is damaged" : strerror(code));
}

static bool next_record(struct rscope_capture_file *file)
{
	int result = file->pcap.handle ? rscope_pcap_next(&file->pcap, &file->record)
				       : rscope_pcapng_next(&file->pcapng, &file->record);

	if (result < 0)
		note_damage(file, -result);
	return result > 0;
}

static bool next_supported(struct rscope_capture_file *file)
{
	while (next_record(file)) {
		if (file->record.link_type == DLT_EN10MB)
			return true;
		if (file->record.link_type == DLT_ERF && !rscope_record_open_erf(&file->record))
			continue;
		if (rscope_link_is_supported(file->record.link_type))
			return true;
		file->foreign_records++;
		file->foreign_link_type = file->record.link_type;
	}
	return false;
}

void rscope_capture_file_advance(struct rscope_capture_file *file)
{
	file->has_record = next_supported(file);
	file->records += file->has_record;
	file->record.arrival.now += RSCOPE_CAPTURE_CLOCK_AHEAD_NS;
}

const char *rscope_link_name(int link_type)
{
	return pcap_datalink_val_to_description_or_dlt(link_type);
}

static int refuse_link(const struct rscope_capture_file *file, int link_type,
		       struct rscope_error *error)
{
	return rscope_fail(
		error, EPROTONOSUPPORT,
		"%s has link type %s, which does not carry RDMA; capture on Ethernet or InfiniBand, or as Linux cooked or raw IP",
		file->name, rscope_link_name(link_type));
}

static int refuse_format(const struct rscope_capture_file *file, struct rscope_error *error)
{
	return rscope_fail(
		error, EBADMSG,
		"%s is not a pcap or pcapng capture, plain or compressed by gzip, zstd, lz4 or xz; write one with 'tcpdump -w FILE', or give a recording as a file",
		file->name);
}

static int open_pcap(struct rscope_capture_file *file, struct rscope_error *error)
{
	int link_type;

	if (!rscope_pcap_open(&file->pcap, file->blocks)) {
		rscope_capture_file_close(file);
		return refuse_format(file, error);
	}
	link_type = file->pcap.link_type;
	if (link_type != DLT_ERF && !rscope_link_is_supported(link_type)) {
		rscope_capture_file_close(file);
		return refuse_link(file, link_type, error);
	}
	rscope_capture_file_advance(file);
	return 0;
}

static int open_pcapng(struct rscope_capture_file *file, struct rscope_error *error)
{
	file->pcapng.blocks = file->blocks;
	rscope_capture_file_advance(file);
	if (file->pcapng.started && (file->has_record || !file->foreign_records))
		return 0;
	rscope_capture_file_close(file);
	return file->foreign_records ? refuse_link(file, file->foreign_link_type, error)
				     : refuse_format(file, error);
}

/* A long path loses its start, so that a message has room left for the cause. */
static void set_name(struct rscope_capture_file *file, const char *name)
{
	size_t length = strlen(name), room = sizeof(file->name) - sizeof("...");

	snprintf(file->name, sizeof(file->name), "%s%s", length > room ? "..." : "",
		 name + length - rscope_min(length, room));
}

int rscope_capture_file_open(struct rscope_capture_file *file, const char *path,
			     struct rscope_input_control *control, struct rscope_error *error)
{
	const uint8_t *first;
	int err;

	*file = (struct rscope_capture_file){ 0 };
	set_name(file, rscope_capture_name(path));
	file->blocks = rscope_blocks_open(path, control);
	if (!file->blocks)
		return rscope_fail(error, errno,
				   "cannot open %s: %m; check the path and its permissions",
				   file->name);
	first = rscope_blocks_peek(file->blocks, 1);
	if (first)
		return *first == RSCOPE_PCAPNG_FIRST_BYTE ? open_pcapng(file, error)
							  : open_pcap(file, error);
	errno = -file->blocks->err;
	if (!errno)
		err = rscope_fail(
			error, ENODATA,
			"%s is empty, so not a pcap; check that the capturing tool started",
			file->name);
	else if (errno == EBADMSG || errno == ENODATA)
		err = rscope_fail(
			error, EBADMSG,
			"%s is not a pcap that can be read: its compressed data is cut or damaged in the first block; copy it again",
			file->name);
	else if (errno == ENOMEM)
		err = rscope_fail(
			error, ENOMEM,
			"%s needs too much memory to decompress; pipe it in from 'zstd -dc --long=31' or 'xz -dc'",
			file->name);
	else
		err = rscope_fail(error, errno, "cannot read %s: %m; name a capture file",
				  file->name);
	rscope_capture_file_close(file);
	return err;
}

const char *rscope_capture_name(const char *path)
{
	return strcmp(path, "-") ? path : "standard input";
}

bool rscope_capture_file_drops(const struct rscope_capture_file *file, uint64_t *drops)
{
	bool known = file->pcapng.earlier_drops_known;

	*drops += file->pcapng.earlier_drops;
	for (size_t i = 0; i < file->pcapng.interfaces.count; i++) {
		known |= file->pcapng.interfaces.items[i].drops_known;
		*drops += file->pcapng.interfaces.items[i].drops;
	}
	return known;
}

void rscope_capture_file_close(struct rscope_capture_file *file)
{
	rscope_pcap_free(&file->pcap);
	rscope_pcapng_free(&file->pcapng);
	rscope_blocks_close(file->blocks);
}
