// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "net/tcx.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/pkt_cls.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "datapath/wire/base.h"
#include "net/tc_names.h"

/* From the uapi of Linux 6.6. Neither 6.1's headers nor libbpf 1.1 have these. */
#define ATTACH_INGRESS 46
#define ATTACH_EGRESS 47
#define PLACE_BEFORE (1U << 3)
#define RELATIVE_IS_ID (1U << 5)
#define LONGEST_CHAIN 63

struct query_attr {
	__u32 ifindex;
	__u32 attach_type;
	__u32 query_flags;
	__u32 attach_flags;
	__aligned_u64 prog_ids;
	__u32 count;
	__u32 padding;
	__aligned_u64 other_arrays[3];
	__u64 revision;
};

struct link_attr {
	__u32 prog_fd;
	__u32 ifindex;
	__u32 attach_type;
	__u32 flags;
	__u32 relative_id;
	__u32 padding;
	__u64 expected_revision;
};

/* Each try fails only if somebody changes the chain between our look at it and our attaching. */
#define ATTACH_TRIES 16

struct chain {
	__u64 revision;
	__u32 count;
	__u32 ids[LONGEST_CHAIN];
};

static const char *const rank_names[RSCOPE_TCX_FOREIGN] = { "tcx-first", "tcx-second" };

static int read_chain(int ifindex, bool egress, struct chain *chain)
{
	struct query_attr attr = { .ifindex = ifindex,
				   .attach_type = egress ? ATTACH_EGRESS : ATTACH_INGRESS,
				   .prog_ids = (uintptr_t)chain->ids,
				   .count = LONGEST_CHAIN };

	*chain = (struct chain){ 0 };
	if (syscall(SYS_bpf, BPF_PROG_QUERY, &attr, sizeof(attr)))
		return -errno;
	chain->revision = attr.revision;
	chain->count = attr.count;
	return 0;
}

static enum rscope_tcx_rank rank_of(__u32 id)
{
	enum rscope_tcx_rank rank = RSCOPE_TCX_FIRST;

	while (rank < RSCOPE_TCX_FOREIGN && !rscope_tc_is_held(rank_names[rank], id))
		rank++;
	return rank;
}

int rscope_tcx_announce(struct rscope_tcx_program *program)
{
	struct bpf_prog_info info = { 0 };
	int err = bpf_obj_get_info_by_fd(program->fd, &info, &(__u32){ sizeof(info) });

	program->id = info.id;
	program->name = err ?: rscope_tc_hold(rank_names[program->rank], info.id);
	/* The name says the same, whoever holds it. */
	return program->name >= 0 || program->name == -EADDRINUSE ? 0 : program->name;
}

void rscope_tcx_withdraw(const struct rscope_tcx_program *program)
{
	if (program->name >= 0)
		close(program->name);
}

bool rscope_tcx_is_supported(int ifindex)
{
	struct chain chain;

	return read_chain(ifindex, false, &chain) != -EINVAL;
}

/* Behind only those of ours that belong ahead of it. With no flags, it goes last. */
static int try_to_attach(int ifindex, const struct rscope_tcx_program *program)
{
	struct link_attr attr = { .prog_fd = program->fd,
				  .ifindex = ifindex,
				  .attach_type = program->egress ? ATTACH_EGRESS : ATTACH_INGRESS };
	struct chain chain;
	int link = read_chain(ifindex, program->egress, &chain);

	if (link)
		return link;
	/* The kernel checks the new program's place against its limit, and not the chain's length.
	 */
	if (chain.count == LONGEST_CHAIN)
		return -ERANGE;
	attr.expected_revision = chain.revision;
	for (__u32 i = 0; i < chain.count && !attr.flags; i++) {
		if (rank_of(chain.ids[i]) < program->rank)
			continue;
		attr.flags = PLACE_BEFORE | RELATIVE_IS_ID;
		attr.relative_id = chain.ids[i];
	}
	link = (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
	return link < 0 ? -errno : link;
}

int rscope_tcx_attach(int ifindex, const struct rscope_tcx_program *program)
{
	int link = -ESTALE;

	for (int i = 0; i < ATTACH_TRIES && link == -ESTALE; i++)
		link = try_to_attach(ifindex, program);
	return link;
}

/* A program that does nothing, to keep a place for @program. Release it after a failure too. */
static int load_stand_in(const struct rscope_tcx_program *program,
			 struct rscope_tcx_program *stand_in)
{
	static const struct bpf_insn go_on[] = {
		{ .code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_0, .imm = TC_ACT_UNSPEC },
		{ .code = BPF_JMP | BPF_EXIT },
	};

	*stand_in = (struct rscope_tcx_program){ .egress = program->egress,
						 .rank = program->rank,
						 .name = -1 };
	stand_in->fd = bpf_prog_load(BPF_PROG_TYPE_SCHED_CLS, "rdmascope_place", "Dual BSD/GPL",
				     go_on, RSCOPE_ARRAY_SIZE(go_on), NULL);
	return stand_in->fd < 0 ? stand_in->fd : rscope_tcx_announce(stand_in);
}

static void release_stand_in(const struct rscope_tcx_program *stand_in)
{
	rscope_tcx_withdraw(stand_in);
	if (stand_in->fd >= 0)
		close(stand_in->fd);
}

/*
 * A chain takes a program only once, and closing a link waits for an RCU grace period, in which
 * packets would pass unhooked. Changing a link's program does not wait. So stand-ins take the new
 * place and then the old one, and the program is away only between two system calls.
 */
static int move_up(int ifindex, const struct rscope_tcx_program *program, int *link)
{
	struct rscope_tcx_program ahead, behind;
	int spare_link = -1, err = load_stand_in(program, &ahead);

	err = load_stand_in(program, &behind) ?: err;
	if (err)
		goto out;
	spare_link = rscope_tcx_attach(ifindex, &ahead);
	err = spare_link < 0 ? spare_link : bpf_link_update(*link, behind.fd, NULL);
	if (err)
		goto out;
	err = bpf_link_update(spare_link, program->fd, NULL);
	if (err) {
		bpf_link_update(*link, program->fd, NULL);
	} else {
		int old_link = *link;

		*link = spare_link;
		spare_link = old_link;
	}
out:
	if (spare_link >= 0)
		close(spare_link);
	release_stand_in(&ahead);
	release_stand_in(&behind);
	return err;
}

enum rscope_tc_standing
rscope_tcx_keep_in_front(int ifindex, const struct rscope_tcx_program *program, int *link)
{
	enum rscope_tcx_rank worst_ahead = RSCOPE_TCX_FIRST;
	struct chain chain;
	__u32 place;
	int err;

	/* The interface has gone, which the caller will find for itself. */
	if (read_chain(ifindex, program->egress, &chain))
		return RSCOPE_TC_IN_FRONT;
	for (place = 0; place < chain.count && chain.ids[place] != program->id; place++) {
		enum rscope_tcx_rank rank = rank_of(chain.ids[place]);

		worst_ahead = rscope_max(worst_ahead, rank);
	}
	if (place == chain.count)
		return RSCOPE_TC_REMOVED;
	if (worst_ahead <= program->rank)
		return RSCOPE_TC_IN_FRONT;
	err = move_up(ifindex, program, link);
	if (worst_ahead != RSCOPE_TCX_FOREIGN)
		return RSCOPE_TC_IN_FRONT;
	return err ? RSCOPE_TC_BEHIND : RSCOPE_TC_BACK_IN_FRONT;
}

struct rscope_tcx_census rscope_tcx_count(int ifindex)
{
	struct rscope_tcx_census census = { 0 };

	for (int egress = 0; egress < 2; egress++) {
		struct chain chain;

		read_chain(ifindex, egress, &chain);
		for (__u32 i = 0; i < chain.count; i++) {
			if (rank_of(chain.ids[i]) == RSCOPE_TCX_FOREIGN)
				census.foreign++;
			else
				census.ours++;
		}
	}
	return census;
}
