/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The kinds of map that the programs use. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

#include "datapath/wire/packet.h"

/* A plain hash, because LRU maps refuse spin locks. */
#define TABLE(name, value_type, entries)         \
	struct {                                 \
		__uint(type, BPF_MAP_TYPE_HASH); \
		__uint(max_entries, entries);    \
		__type(key, struct rscope_key);  \
		__type(value, value_type);       \
	} name SEC(".maps")

/* Its loader sizes it. */
#define ARRAY(name, value_type, flags)            \
	struct {                                  \
		__uint(type, BPF_MAP_TYPE_ARRAY); \
		__uint(map_flags, flags);         \
		__uint(max_entries, 1);           \
		__type(key, __u32);               \
		__type(value, value_type);        \
	} name SEC(".maps")

/* The hooks run with bottom halves off, so one frame at a time uses a CPU's. */
#define SCRATCH(name, value_type)                        \
	struct {                                         \
		__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY); \
		__uint(max_entries, 1);                  \
		__type(key, __u32);                      \
		__type(value, value_type);               \
	} name SEC(".maps")
