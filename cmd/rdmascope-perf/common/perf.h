/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a benchmark is, and the options that all of them take. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdnoreturn.h>

#include "options/option.h"

enum perf_status {
	PERF_REFUSED = 1,
	PERF_USAGE = 2,
	PERF_FAULTY = 3, /* it ran, but data was wrong or a QP failed */
};

enum role {
	LISTENER = 1 << 0,
	CLIENT = 1 << 1,
	NATIVE = 1 << 2,
};

#define NETWORKED (LISTENER | CLIENT)
#define ANY_ROLE (NETWORKED | NATIVE)

struct benchmark {
	const char *name;
	const char *summary;
	const char *usage;
	const char *examples;
	const struct option_spec *options; /* they end with one that has no name */
	unsigned int roles;
	int most_hosts;
	int (*run)(void); /* returns the exit status */
};

extern const struct benchmark carc_benchmark, dgram_benchmark, indirect_benchmark,
	multicast_benchmark;

#define ANY_GID UINT64_MAX

struct common_options {
	const struct benchmark *benchmark;
	enum role role;
	char **hosts;
	int host_count;
	const char *device;
	uint64_t device_port; /* 0 for any */
	uint64_t gid_index;
	uint64_t tcp_port;
	uint64_t mtu; /* an enum ibv_mtu, or 0 for the port's */
	uint64_t ack_timeout;
	bool json;
};

extern struct common_options common;

/* Returns false if it printed the help. */
bool read_options(const struct benchmark *benchmark, int argc, char **argv);

/* Writes a line to standard error. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A benchmark has nothing to save, and exiting frees all that it holds, so errors end it. */
noreturn void quit(enum perf_status status, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#define refuse(...) quit(PERF_REFUSED, __VA_ARGS__)

/* Returns what was allocated, unless that is NULL. */
void *allocated(void *memory) __attribute__((returns_nonnull));

uint64_t now_ns(void);
