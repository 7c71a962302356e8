/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Option values. Each returns false if the whole text is not such a value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Decimal, or hexadecimal after "0x". */
bool parse_number(const char *text, uint64_t lowest, uint64_t highest, uint64_t *number);

/* As tc writes them, "8mbit" or "1mbps", in bytes a second. A unit is required. */
bool parse_rate(const char *text, uint64_t *bytes_per_second);

/* Bytes, or with K, M, G or T for powers of 1024: "100M", "1.5 GB". */
bool parse_size(const char *text, uint64_t *bytes);
