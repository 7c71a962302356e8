/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The rate maps and the meters. */
#pragma once

#include "control/programs.h"

/* The least of fq's limits on the interfaces. */
void rscope_pacer_set_room(struct rscope_programs *programs, uint32_t limit, uint32_t flow_limit);
uint64_t rscope_pacer_unpaced(const struct rscope_programs *programs);

/* Forgets QPs that have been quiet for a while. */
void rscope_pacer_sweep(struct rscope_programs *programs, uint64_t now_ns);

/* Adds the rule or changes it. Returns 0 or a negative errno. */
int rscope_pacer_set(struct rscope_programs *programs, const struct rscope_key *key,
		     const struct rscope_rule *rule);
void rscope_pacer_remove(struct rscope_programs *programs, const struct rscope_key *key);

/* Zeroes if there is no such rule. */
struct rscope_pacing rscope_pacer_read(struct rscope_programs *programs,
				       const struct rscope_key *key);

/* Counts what arrives with @key from now on. Returns the meter's number, or a negative errno. */
int rscope_meter_open(struct rscope_programs *programs, const struct rscope_key *key,
		      bool covers_writes);
void rscope_meter_close(struct rscope_programs *programs, const struct rscope_key *key, int meter);

/* The bytes of the messages that have arrived whole. */
uint64_t rscope_meter_read(const struct rscope_programs *programs, int meter);

/* Puts the ACKs to @remote_qpn that answer the meter's requests under its QP's rule. 0 stops that.
 */
void rscope_meter_await_acks(struct rscope_programs *programs, int meter, uint32_t remote_qpn);
