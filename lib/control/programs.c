// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "control/programs.h"

#include <stdlib.h>

#include "datapath/wire/icrc.h"
#include "host/bpf_load.h"
#include "proto/accounts.h"
#include "util/clock.h"

#include "control.skel.h"

#define LEASE_NS (3 * RSCOPE_SECOND)

/* For fq's last burst, and for the ACKs of indirect writes that were let in. */
#define SETTLING_NS (20 * RSCOPE_MS)

static void describe(struct rscope_programs *programs, struct control *skeleton)
{
	programs->ingress = bpf_program__fd(skeleton->progs.rdmascope_admit);
	programs->egress = bpf_program__fd(skeleton->progs.rdmascope_pace);
	programs->rules = bpf_map__fd(skeleton->maps.rules);
	programs->buckets = bpf_map__fd(skeleton->maps.buckets);
	programs->paced_qps = bpf_map__fd(skeleton->maps.paced_qps);
	programs->metered_qps = bpf_map__fd(skeleton->maps.metered_qps);
	programs->pacer = &skeleton->bss->pacer_state;
	programs->meters = skeleton->bss->meters;
	programs->resolvers = bpf_map__fd(skeleton->maps.resolvers);
	programs->responders = bpf_map__fd(skeleton->maps.responders);
	programs->pointer_tables = bpf_map__fd(skeleton->maps.pointer_tables);
	programs->indirect = &skeleton->bss->indirect_state;
	programs->group_requests = bpf_map__fd(skeleton->maps.group_requests);
	programs->group_responses = bpf_map__fd(skeleton->maps.group_responses);
	programs->merges = bpf_map__fd(skeleton->maps.merges);
	programs->routes = skeleton->bss->routes;
	programs->replicated_groups = &skeleton->bss->replicated_groups;
	programs->fan = bpf_program__fd(skeleton->progs.rdmascope_fan);
	programs->copy = bpf_program__fd(skeleton->progs.rdmascope_copy);
	programs->fan_ports = bpf_map__fd(skeleton->maps.fan_ports);
}

static int load(struct control *skeleton, int streams_fd, bool xdp)
{
	int err = streams_fd < 0 ? 0 : bpf_map__reuse_fd(skeleton->maps.streams, streams_fd);

	bpf_program__set_autoload(skeleton->progs.rdmascope_fan, xdp);
	bpf_program__set_autoload(skeleton->progs.rdmascope_copy, xdp);
	rscope_icrc_prepare(&skeleton->rodata->icrc_tables);
	return err ?: control__load(skeleton);
}

int rscope_programs_load(int streams_fd, bool xdp, struct rscope_programs **loaded,
			 struct rscope_error *error)
{
	struct rscope_programs *programs = calloc(1, sizeof(*programs));
	int err;

	if (!programs)
		return rscope_out_of_memory(error);
	programs->skeleton = control__open();
	err = programs->skeleton ? load(programs->skeleton, streams_fd, xdp) : -ENOMEM;
	if (err) {
		rscope_programs_free(programs);
		return rscope_explain_refusal(err, error);
	}
	describe(programs, programs->skeleton);
	*loaded = programs;
	return 0;
}

void rscope_programs_free(struct rscope_programs *programs)
{
	if (!programs)
		return;
	control__destroy(programs->skeleton);
	free(programs);
}

void rscope_programs_renew(struct rscope_programs *programs, uint64_t now_ns)
{
	rscope_store(&programs->skeleton->bss->lease_ns, now_ns + LEASE_NS);
}

void rscope_programs_relieve(struct rscope_programs *programs, uint64_t until_ns)
{
	rscope_store(&programs->skeleton->bss->relief_ns, until_ns);
	__atomic_store_n(&programs->skeleton->bss->lease_ns, 0, __ATOMIC_RELEASE);
}

void rscope_programs_drain(struct rscope_programs *programs)
{
	struct timespec when;

	rscope_store(&programs->skeleton->bss->lease_ns, 0);
	when = rscope_timespec(rscope_max(rscope_load(&programs->pacer->holding_until_ns),
					  rscope_clock(CLOCK_MONOTONIC)) +
			       SETTLING_NS);
	while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &when, NULL) == EINTR)
		;
}
