/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Endless traffic for benchmarks and stress, as a mirror port would see it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define LOAD_PAYLOAD 256
#define LOAD_FRAME_ROOM 512

/* This many requests go out, each to the next QP, and then their ACKs come back. */
#define LOAD_BURST 16

enum load_kind {
	LOAD_ROCE,   /* WRITEs with advancing PSNs, and an ACK for each */
	LOAD_SEND,   /* the same with SENDs */
	LOAD_READ,   /* READs, and a response of one packet for each */
	LOAD_MARKED, /* the WRITEs, each with ECN's mark of congestion */
	LOAD_ERSPAN, /* the WRITEs and their ACKs, inside a mirror's ERSPAN type II */
	LOAD_FLOOD,  /* WRITEs to random QP numbers, between the first QP's hosts */
	LOAD_UDP,
	LOAD_TCP,
};

struct load {
	enum load_kind kind;
	uint32_t first_qp;
	uint32_t qps;
	uint32_t qps_a_host;
	uint64_t position; /* frames made so far */
};

/* Takes the name of a kind, such as "roce". Exits on anything else. */
struct load load_of(const char *kind, uint32_t qps);

/* Returns the frame's length. */
size_t load_next(struct load *load, uint8_t frame[LOAD_FRAME_ROOM]);

/* A packet socket on the interface. Both of these exit on failure. */
int load_open(const char *interface);
void load_send(struct load *load, int fd, uint64_t frames);
