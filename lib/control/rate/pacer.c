// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/rate/pacer.h"

#include <bpf/bpf.h>
#include <errno.h>

#include "proto/accounts.h"

#define FORGET_AFTER_NS (5 * RSCOPE_SECOND)
#define SWEEP_BATCH 256

/* The estimates are rough, and other traffic needs room too. */
void rscope_pacer_set_room(struct rscope_programs *programs, uint32_t limit, uint32_t flow_limit)
{
	rscope_store(&programs->pacer->rule_room, limit / 2);
	rscope_store(&programs->pacer->flow_room, flow_limit / 2);
}

uint64_t rscope_pacer_unpaced(const struct rscope_programs *programs)
{
	return rscope_load(&programs->pacer->unpaced_packets);
}

void rscope_pacer_sweep(struct rscope_programs *programs, uint64_t now_ns)
{
	int fd = programs->paced_qps, err = 0;
	struct rscope_paced values[SWEEP_BATCH];
	struct rscope_key keys[SWEEP_BATCH];
	__u32 position, *from = NULL;

	for (; !err; from = &position) {
		__u32 count = SWEEP_BATCH;

		err = bpf_map_lookup_batch(fd, from, &position, keys, values, &count, NULL);
		for (__u32 i = 0; i < count && (!err || err == -ENOENT); i++)
			if (rscope_elapsed(values[i].seen_ns, now_ns) > FORGET_AFTER_NS)
				bpf_map_delete_elem(fd, &keys[i]);
	}
}

int rscope_pacer_set(struct rscope_programs *programs, const struct rscope_key *key,
		     const struct rscope_rule *rule)
{
	int rules = programs->rules;
	int err = bpf_map_update_elem(rules, key, rule, BPF_EXIST | BPF_F_LOCK);

	if (err != -ENOENT)
		return err;
	err = bpf_map_update_elem(programs->buckets, key, &(struct rscope_bucket){ 0 }, BPF_ANY);
	err = err ?: bpf_map_update_elem(rules, key, rule, BPF_NOEXIST);
	programs->pacer->rules += !err;
	return err;
}

void rscope_pacer_remove(struct rscope_programs *programs, const struct rscope_key *key)
{
	programs->pacer->rules -= !bpf_map_delete_elem(programs->rules, key);
	bpf_map_delete_elem(programs->buckets, key);
}

struct rscope_pacing rscope_pacer_read(struct rscope_programs *programs,
				       const struct rscope_key *key)
{
	struct rscope_bucket bucket = { 0 };

	bpf_map_lookup_elem_flags(programs->buckets, key, &bucket, BPF_F_LOCK);
	return bucket.pacing;
}

int rscope_meter_open(struct rscope_programs *programs, const struct rscope_key *key,
		      bool covers_writes)
{
	__u32 meter;
	int err;

	if (programs->pacer->meters == RSCOPE_MAX_CREDITED)
		return -ENOSPC;
	/* In turn, since a program may still be counting a packet on the one last closed. */
	do
		meter = programs->next_meter++ % RSCOPE_MAX_CREDITED;
	while (programs->meters_taken[meter]);
	programs->meters[meter] = (struct rscope_meter){ .covers_writes = covers_writes };
	err = bpf_map_update_elem(programs->metered_qps, key, &meter, BPF_ANY);
	if (err)
		return err;
	programs->meters_taken[meter] = true;
	programs->pacer->meters++;
	return (int)meter;
}

void rscope_meter_close(struct rscope_programs *programs, const struct rscope_key *key, int meter)
{
	bpf_map_delete_elem(programs->metered_qps, key);
	programs->meters_taken[meter] = false;
	programs->pacer->meters--;
}

uint64_t rscope_meter_read(const struct rscope_programs *programs, int meter)
{
	return rscope_load(&programs->meters[meter].whole_bytes);
}

void rscope_meter_await_acks(struct rscope_programs *programs, int meter, uint32_t remote_qpn)
{
	rscope_store(&programs->meters[meter].acked_qpn, remote_qpn);
}
