// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Sends a bounded load out of an interface, or writes it as a capture. */
#include <err.h>
#include <getopt.h>
#include <pcap/pcap.h>
#include <stdlib.h>
#include <string.h>

#include "load.h"
#include "util/clock.h"

#define PACED_FRAMES 1024

static void write_capture(struct load *load, uint64_t frames, int snap_bytes)
{
	pcap_t *link = pcap_open_dead(DLT_EN10MB, snap_bytes);
	pcap_dumper_t *out = pcap_dump_open(link, "-");
	uint8_t frame[LOAD_FRAME_ROOM];

	for (uint64_t us = load->position, end = us + frames; us < end; us++) {
		uint32_t length = load_next(load, frame);
		struct pcap_pkthdr header = { { 1700000000 + us / 1000000, us % 1000000 },
					      rscope_min(length, snap_bytes),
					      length };

		pcap_dump((u_char *)out, &header, frame);
	}
	if (pcap_dump_flush(out))
		err(1, "cannot write the capture");
}

static void send_paced(struct load *load, int fd, uint64_t frames, uint64_t rate)
{
	uint64_t start_ns = rscope_clock(CLOCK_MONOTONIC);

	for (uint64_t sent = 0; sent < frames; sent += PACED_FRAMES) {
		struct timespec due =
			rscope_timespec(rate ? start_ns + sent * RSCOPE_SECOND / rate : 0);

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
		load_send(load, fd, rscope_min(frames - sent, PACED_FRAMES));
	}
}

int main(int argc, char **argv)
{
	uint64_t options['z' + 1] = { ['c'] = LOAD_FRAME_ROOM, ['h'] = 200 }, frames;
	struct load load;

	for (int letter; (letter = getopt(argc, argv, "c:f:h:r:s:")) > 0;)
		options[letter] = strtoull(optarg ?: "", NULL, 0);
	if (argc - optind != 4)
		errx(2,
		     "usage: [-c CAPTURED_BYTES] [-f FIRST_QP] [-h QPS_A_HOST] [-r FRAMES_A_SECOND] [-s SKIPPED_FRAMES] IFACE|- KIND QPS FRAMES");
	argv += optind;
	load = load_of(argv[1], strtoul(argv[2], NULL, 0));
	load.first_qp = options['f'];
	load.qps_a_host = options['h'];
	load.position = options['s'];
	frames = strtoull(argv[3], NULL, 0);
	if (!strcmp(argv[0], "-"))
		write_capture(&load, frames, (int)options['c']);
	else
		send_paced(&load, load_open(argv[0]), frames, options['r']);
	return 0;
}
