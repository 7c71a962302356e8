/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The types of value that only rdmascope's options have. */
#pragma once

#include "options/option.h"

/* About a millisecond. */
#define SHORTEST_ACK_TIMEOUT 8

option_taker take_host;	  /* one host's IP address, not all zeroes, into an rscope_addr */
option_taker take_peer;	  /* an IP address, into an rscope_prefix */
option_taker take_prefix; /* into an rscope_prefix */
option_taker take_hook;	  /* into the rscope_hook_options */
option_taker take_mtu;	  /* one of InfiniBand's five, as take_number does */
option_taker take_evict;  /* into the rscope_group_plan */

/* A span from the start, a time as journalctl takes it, or "@" and the epoch's seconds, into an
 * rscope_moment.
 */
option_taker take_time;

/* The exponent that verbs and perftest take, or a time with a unit, into nanoseconds. */
option_taker take_ack_timeout;

option_taker add_name;							/* to a name_list */
option_taker add_host, add_qp, add_protocol, add_job, add_pid, add_pod; /* to the rscope_filter */
option_taker add_iwarp_port;  /* to the rscope_engine_options */
option_taker add_source_port; /* to the rscope_case_values */
option_taker add_member;      /* to the new_group */
