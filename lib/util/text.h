/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Values as people read them. Each comes back by value, so it can be used inside a printf(). */
#pragma once

#include <stdint.h>

#include "datapath/wire/net.h"

struct rscope_text {
	char s[64];
};

/* An InfiniBand host is "lid:332". */
#define RSCOPE_LID_TEXT "lid:"

struct rscope_text rscope_addr_text(const struct rscope_addr *addr);
struct rscope_text rscope_mac_text(const uint8_t mac[6]);

/* "850 ns", "12.3 us", "25.1 ms", "1.20 s". */
struct rscope_text rscope_duration_text(uint64_t ns);

/* "999", "1.23k", "45.6M": at most five characters. */
struct rscope_text rscope_quantity_text(double value);

/* "512 B", "1.23 MB", in powers of ten. */
struct rscope_text rscope_bytes_text(double bytes);

/* "8mbit", "2.5gbit", as tc writes rates. */
struct rscope_text rscope_rate_text(uint64_t bytes_per_second);

/* "2026-01-02T03:04:05.678901Z", from nanoseconds since the epoch. */
struct rscope_text rscope_time_text(uint64_t ns);

/* Later than this does not fit in nanoseconds. */
#define RSCOPE_MAX_SECONDS 9000000000

/* A date and time as in RFC 3339. With no zone it is local. Returns false if it is not one. */
bool rscope_time_parse(const char *text, uint64_t *ns);

/* "1 flow", "2 flows". */
struct rscope_text rscope_count_text(uint64_t count, const char *noun);

/*
 * Replaces with '?' every control character and every byte that is not valid UTF-8, so that text
 * from outside stays text in a terminal and in JSON.
 */
void rscope_defuse(char *text);

/* Writes up to 20 digits and no terminator, and returns their end. */
char *rscope_put_decimal(char *to, uint64_t value);
