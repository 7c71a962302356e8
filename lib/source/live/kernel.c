// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/live/kernel.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "host/bpf_load.h"
#include "model/flow.h"
#include "source/live/qp_table.h"

#include "observe.skel.h"

/* A batch must hold the longest chain of the kernel's hash table. */
#define BATCH_ENTRIES 64

struct rscope_kernel {
	struct rscope_tables tables;
	struct observe *skeleton;
	struct rscope_qp_table qps;
	struct rscope_ring_slot *ring; /* NULL if there is none */
	size_t ring_slots;
	struct rscope_key keys[BATCH_ENTRIES];
	union rscope_entry
		values[BATCH_ENTRIES]; /* room only: they come packed by their own size */
};

static struct bpf_map *map_of(const struct observe *skeleton, enum rscope_table table)
{
	struct bpf_map *const maps[RSCOPE_TABLES] = {
		[RSCOPE_TABLE_QPS] = skeleton->maps.qp_places,
		[RSCOPE_TABLE_RETURN_PATHS] = skeleton->maps.return_paths,
		[RSCOPE_TABLE_OUTLIERS] = skeleton->maps.outliers,
		[RSCOPE_TABLE_UNMATCHED] = skeleton->maps.unmatched,
		[RSCOPE_TABLE_STREAMS] = skeleton->maps.streams,
		[RSCOPE_TABLE_DATAGRAMS] = skeleton->maps.datagrams,
		[RSCOPE_TABLE_HANDSHAKES] = skeleton->maps.handshakes,
		[RSCOPE_TABLE_GROUP_LINKS] = skeleton->maps.group_links,
		[RSCOPE_TABLE_MEMBERSHIPS] = skeleton->maps.memberships,
		[RSCOPE_TABLE_PAUSES] = skeleton->maps.pauses,
		[RSCOPE_TABLE_HOPS] = skeleton->maps.hops,
	};

	return maps[table];
}

static struct rscope_kernel *kernel_of(struct rscope_tables *tables)
{
	return (struct rscope_kernel *)tables;
}

static int visit(struct rscope_tables *tables, enum rscope_table table, rscope_visitor *visitor,
		 void *context)
{
	LIBBPF_OPTS(bpf_map_batch_opts, locked, .elem_flags = BPF_F_LOCK);
	struct rscope_kernel *kernel = kernel_of(tables);
	int fd = bpf_map__fd(map_of(kernel->skeleton, table));
	size_t size = rscope_table_value_size(table);
	__u32 position, *from = NULL;
	int more;

	if (table == RSCOPE_TABLE_QPS)
		return rscope_qp_table_visit(&kernel->qps, false, visitor, context);
	do {
		__u32 count = BATCH_ENTRIES;

		more = bpf_map_lookup_batch(fd, from, &position, kernel->keys, kernel->values,
					    &count, &locked);
		if (more && more != -ENOENT)
			return more;
		for (__u32 i = 0; i < count; i++) {
			int err = visitor(&kernel->keys[i], (char *)kernel->values + i * size,
					  context);

			if (err)
				return err;
		}
		from = &position;
	} while (more != -ENOENT);
	return 0;
}

static int visit_changed_qps(struct rscope_tables *tables, rscope_visitor *visitor, void *context)
{
	return rscope_qp_table_visit(&kernel_of(tables)->qps, true, visitor, context);
}

static int drain_qps(struct rscope_tables *tables, rscope_visitor *visitor, void *context)
{
	return visit(tables, RSCOPE_TABLE_QPS, visitor, context);
}

static int fetch(struct rscope_tables *tables, enum rscope_table table,
		 const struct rscope_key *key, union rscope_entry *value, bool removing)
{
	int fd = bpf_map__fd(map_of(kernel_of(tables)->skeleton, table));

	if (table == RSCOPE_TABLE_QPS)
		return rscope_qp_table_fetch(&kernel_of(tables)->qps, key, &value->qp, removing);
	if (!removing)
		return bpf_map_lookup_elem_flags(fd, key, value, BPF_F_LOCK);
	return bpf_map_lookup_and_delete_elem_flags(fd, key, value, BPF_F_LOCK);
}

static int read_loose(struct rscope_tables *tables, struct rscope_tally *tally)
{
	int cpus = libbpf_num_possible_cpus(), err;
	struct rscope_tally *each;

	if (cpus < 0)
		return cpus;
	each = calloc(cpus, sizeof(*each));
	if (!each)
		return -ENOMEM;
	err = bpf_map_lookup_elem(bpf_map__fd(kernel_of(tables)->skeleton->maps.loose),
				  &(__u32){ 0 }, each);
	*tally = (struct rscope_tally){ 0 };
	for (int cpu = 0; cpu < cpus; cpu++)
		rscope_tally_add(tally, &each[cpu]);
	free(each);
	return err;
}

static void configure(struct observe *skeleton, const struct rscope_engine_options *options,
		      unsigned int flags)
{
	struct rscope_engine_config config = rscope_engine_config(options);

	skeleton->rodata->engine_config = config;
	skeleton->rodata->replaying = flags & RSCOPE_LOAD_FOR_REPLAY;
	for (int table = 0; table < RSCOPE_TABLES; table++) {
		bpf_map__set_max_entries(map_of(skeleton, table),
					 rscope_table_capacity(table, options->max_flows));
		/* What every RC flow needs is there from the start, so no shortage can lose one. */
		if (table != RSCOPE_TABLE_QPS && table != RSCOPE_TABLE_RETURN_PATHS)
			bpf_map__set_map_flags(map_of(skeleton, table), BPF_F_NO_PREALLOC);
	}
	bpf_map__set_max_entries(skeleton->maps.qps, options->max_flows);
	bpf_map__set_max_entries(skeleton->maps.vacant_places, options->max_flows);
	bpf_map__set_max_entries(skeleton->maps.qp_marks, options->max_flows / sizeof(__u64) + 1);
	bpf_map__set_max_entries(skeleton->maps.qp_shortcuts, config.shortcuts);
	bpf_map__set_max_entries(skeleton->maps.shortcuts, config.shortcuts);
	bpf_map__set_max_entries(skeleton->maps.psn_buckets, config.psn_buckets);
	skeleton->rodata->ring_slots = options->ring_bytes / RSCOPE_RING_SLOT_BYTES;
	bpf_map__set_max_entries(skeleton->maps.ring, skeleton->rodata->ring_slots ?: 1);
	bpf_program__set_autoload(skeleton->progs.rdmascope_xdp, flags & RSCOPE_LOAD_XDP);
}

static int map_qps(struct rscope_kernel *kernel)
{
	const struct observe *skeleton = kernel->skeleton;
	__u32 capacity = bpf_map__max_entries(skeleton->maps.qps);
	void *marks = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(skeleton->maps.qp_marks), 0);

	if (marks == MAP_FAILED)
		return -errno;
	kernel->qps = (struct rscope_qp_table){
		.entries_fd = bpf_map__fd(skeleton->maps.qps),
		.places_fd = bpf_map__fd(skeleton->maps.qp_places),
		.vacant_fd = bpf_map__fd(skeleton->maps.vacant_places),
		.capacity = capacity,
		.places_begun = &skeleton->data_places->places_begun,
		.marks = marks,
	};
	return 0;
}

static int map_ring(struct rscope_kernel *kernel)
{
	size_t slots = kernel->skeleton->rodata->ring_slots;
	void *ring;

	if (!slots)
		return 0;
	ring = mmap(NULL, slots * RSCOPE_RING_SLOT_BYTES, PROT_READ, MAP_SHARED,
		    bpf_map__fd(kernel->skeleton->maps.ring), 0);
	if (ring == MAP_FAILED)
		return -errno;
	kernel->ring = ring;
	kernel->ring_slots = slots;
	return 0;
}

static int explain_load(int err, bool has_ring, struct rscope_error *error)
{
	if (err == -EPERM)
		return rscope_fail(
			error, EPERM,
			"no permission to load BPF programs; run as root (with sudo), or read a capture with 'rdmascope read', which needs no privilege");
	if (err == -ENOMEM || err == -E2BIG)
		return rscope_fail(error, -err,
				   "the kernel has no room for the flow table; lower --max-flows%s",
				   has_ring ? " or --ring-size" : "");
	return rscope_explain_refusal(err, error);
}

int rscope_kernel_load(const struct rscope_engine_options *options, unsigned int flags,
		       struct rscope_kernel **loaded, struct rscope_error *error)
{
	static const struct rscope_tables_ops ops = { visit, visit_changed_qps, drain_qps, fetch,
						      read_loose };
	struct rscope_kernel *kernel = calloc(1, sizeof(*kernel));
	int err;

	if (!kernel)
		return rscope_out_of_memory(error);
	if (!(flags & RSCOPE_LOAD_VERBOSE))
		libbpf_set_print(NULL);
	kernel->tables.ops = &ops;
	kernel->skeleton = observe__open();
	if (!kernel->skeleton) {
		err = -errno;
		goto fail;
	}
	configure(kernel->skeleton, options, flags);
	err = observe__load(kernel->skeleton) ?: map_qps(kernel) ?: map_ring(kernel);
	if (err)
		goto fail;
	*loaded = kernel;
	return 0;
fail:
	rscope_kernel_free(kernel);
	return explain_load(err, options->ring_bytes, error);
}

void rscope_kernel_free(struct rscope_kernel *kernel)
{
	if (!kernel)
		return;
	if (kernel->qps.marks)
		munmap(kernel->qps.marks, kernel->qps.capacity);
	if (kernel->ring)
		munmap(kernel->ring, kernel->ring_slots * RSCOPE_RING_SLOT_BYTES);
	observe__destroy(kernel->skeleton);
	free(kernel);
}

int rscope_kernel_program_fd(const struct rscope_kernel *kernel, enum rscope_program program)
{
	const struct bpf_program *const programs[] = {
		[RSCOPE_PROGRAM_TC_INGRESS] = kernel->skeleton->progs.rdmascope_in,
		[RSCOPE_PROGRAM_TC_EGRESS] = kernel->skeleton->progs.rdmascope_out,
		[RSCOPE_PROGRAM_XDP] = kernel->skeleton->progs.rdmascope_xdp,
	};

	return bpf_program__fd(programs[program]);
}

int rscope_kernel_table_fd(const struct rscope_kernel *kernel, enum rscope_table table)
{
	return bpf_map__fd(map_of(kernel->skeleton, table));
}

void rscope_kernel_set_observing(struct rscope_kernel *kernel, bool observing)
{
	__atomic_store_n(&kernel->skeleton->bss->observing, observing, __ATOMIC_SEQ_CST);
}

int rscope_kernel_replay(struct rscope_kernel *kernel, enum rscope_program program,
			 const struct rscope_arrival *arrival, const __u8 *bytes, __u32 captured)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .data_in = bytes, .data_size_in = captured);

	kernel->skeleton->bss->replayed_arrival = *arrival;
	return bpf_prog_test_run_opts(rscope_kernel_program_fd(kernel, program), &run);
}

struct rscope_tables *rscope_kernel_tables(struct rscope_kernel *kernel)
{
	return &kernel->tables;
}

bool rscope_kernel_visit_ring(const struct rscope_kernel *kernel,
			      void (*see)(void *context, struct rscope_ring_slot *copy),
			      void *context)
{
	uint64_t end = __atomic_load_n(&kernel->skeleton->data_ring->ring_frames, __ATOMIC_ACQUIRE);
	bool overwritten = end > kernel->ring_slots;

	for (uint64_t number = rscope_elapsed(kernel->ring_slots, end); number < end; number++) {
		const struct rscope_ring_slot *slot = &kernel->ring[number % kernel->ring_slots];
		uint64_t stamp = __atomic_load_n(&slot->stamp, __ATOMIC_ACQUIRE);
		struct rscope_ring_slot copy = *slot;

		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		if (stamp == number + 1 && __atomic_load_n(&slot->stamp, __ATOMIC_RELAXED) == stamp)
			see(context, &copy);
		else
			overwritten |= stamp > number;
	}
	return overwritten;
}
