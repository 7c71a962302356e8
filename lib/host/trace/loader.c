// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/trace/loader.h"

#include <bpf/btf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "datapath/verbs/record.h"
#include "host/bpf_load.h"
#include "host/trace/targets.h"
#include "util/descriptor.h"

#include "verbs.skel.h"

#define RING_BYTES (4 << 20)

enum module {
	IB_CORE,
	IB_UVERBS,
	RDMA_CM,
	MODULES
};

static const char *const module_names[MODULES] = { "ib_core", "ib_uverbs", "rdma_cm" };

/* The end of a QP comes first: without it, no other hook may tell of one. */
static const struct hook {
	const char *program;
	const char *function;
	const char *gives; /* NULL if kernels are known to differ, and little is lost */
	enum module module;
	bool tells_of_qps;
} hooks[] = {
	{ "rdmascope_gone", "ib_destroy_qp_user", "QPs", IB_CORE, false },
	{ "rdmascope_uqp", "ib_create_qp_user", "QPs' creation", IB_CORE, true },
	{ "rdmascope_kqp", "ib_create_qp_kernel", "kernel QPs' creation", IB_CORE, true },
	{ "rdmascope_set", "_ib_modify_qp", "new QPs' peers", IB_CORE, true },
	{ "rdmascope_query", "ib_query_qp", "older QPs' peers", IB_CORE, true },
	{ "rdmascope_gid", "rdma_fill_sgid_attr", "empty GIDs", IB_CORE, false },
	{ "rdmascope_neigh", "rdma_addr_find_l2_eth_by_grh", "missing neighbours", IB_CORE, false },
	{ "rdmascope_mask", "ib_modify_qp_is_ok", "bad masks", IB_CORE, false },
	{ "rdmascope_kqpev", "__ib_qp_event_handler", NULL, IB_CORE, true },
	{ "rdmascope_devev", "ib_dispatch_event", "ports' events", IB_CORE, false },
	{ "rdmascope_pin", "ib_umem_get", "memlock failures", IB_UVERBS, false },
	{ "rdmascope_verb", "ib_uverbs_cmd_verbs", "failed verbs", IB_UVERBS, false },
	{ "rdmascope_uqpev", "ib_uverbs_qp_event_handler", "QPs' events", IB_UVERBS, true },
	{ "rdmascope_cqev", "ib_uverbs_cq_event_handler", "CQ overruns", IB_UVERBS, false },
	{ "rdmascope_cm", "cma_cm_event_handler", "CM events", RDMA_CM, false },
	{ "rdmascope_dial", "rdma_connect_locked", "connects that fail at once", RDMA_CM, false },
};

#define HOOKS RSCOPE_ARRAY_SIZE(hooks)

static const struct map {
	const char *name;
	enum bpf_map_type type;
	__u32 key_size;
	__u32 value_size;
	__u32 entries;
	__u32 flags;
} maps[RSCOPE_TRACE_MAPS] = {
	[RSCOPE_RECORDS_MAP] = { "records", BPF_MAP_TYPE_RINGBUF, 0, 0, RING_BYTES, 0 },
	[RSCOPE_COUNTS_MAP] = { "counts", BPF_MAP_TYPE_ARRAY, sizeof(__u32), sizeof(__u64),
				RSCOPE_TRACE_COUNTS, 0 },
	[RSCOPE_TOLD_QPS_MAP] = { "told_qps", BPF_MAP_TYPE_HASH, sizeof(__u64), sizeof(__u64),
				  RSCOPE_MAX_TRACED_QPS, BPF_F_NO_PREALLOC },
	[RSCOPE_ROLES_MAP] = { "roles", BPF_MAP_TYPE_LRU_HASH, sizeof(__u64), sizeof(__u64), 16384,
			       0 },
	[RSCOPE_STEPS_MAP] = { "steps", BPF_MAP_TYPE_LRU_HASH, sizeof(__u64),
			       sizeof(struct rscope_failed_step), 4096, 0 },
};

struct rscope_loader {
	int map_fds[RSCOPE_TRACE_MAPS];
	int links[HOOKS]; /* a descriptor, or -errno */
	__u32 function_ids[HOOKS];
	int btf_fds[HOOKS]; /* of their modules, while they are being loaded; 0 for the kernel's own
			     */
	bool is_aiming;
	bool tried[MODULES];
	bool verbose;
};

bool rscope_has_rdma_core(void)
{
	return !access("/sys/class/infiniband", F_OK);
}

struct rscope_loader *rscope_loader_new(bool verbose)
{
	struct rscope_loader *loader = calloc(1, sizeof(*loader));
	int err = 0;

	if (!loader)
		return NULL;
	loader->verbose = verbose;
	for (size_t i = 0; i < HOOKS; i++)
		loader->links[i] = -ENOENT;
	for (int i = 0; i < RSCOPE_TRACE_MAPS; i++) {
		LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = maps[i].flags);

		loader->map_fds[i] = bpf_map_create(maps[i].type, maps[i].name, maps[i].key_size,
						    maps[i].value_size, maps[i].entries, &options);
		err = rscope_min(err, loader->map_fds[i]);
	}
	if (!err)
		return loader;
	rscope_loader_free(loader);
	errno = -err;
	return NULL;
}

void rscope_loader_free(struct rscope_loader *loader)
{
	if (!loader)
		return;
	for (size_t i = 0; i < HOOKS; i++)
		rscope_close_if_open(&loader->links[i]);
	for (int i = 0; i < RSCOPE_TRACE_MAPS; i++)
		rscope_close_if_open(&loader->map_fds[i]);
	free(loader);
}

int rscope_loader_map_fd(const struct rscope_loader *loader, enum rscope_trace_map map)
{
	return loader->map_fds[map];
}

static int share_maps(const struct rscope_loader *loader, struct verbs *skeleton)
{
	struct stat namespace;
	int err = stat("/proc/self/ns/pid", &namespace) ? -errno : 0;

	if (!err)
		skeleton->rodata->reader_pid_namespace = namespace.st_ino;
	for (int i = 0; !err && i < RSCOPE_TRACE_MAPS; i++)
		err = bpf_map__reuse_fd(bpf_object__find_map_by_name(skeleton->obj, maps[i].name),
					loader->map_fds[i]);
	return err;
}

static int aim(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	const struct rscope_loader *loader =
		(const void *)cookie; /* NOLINT(performance-no-int-to-ptr) */

	for (size_t i = 0; i < HOOKS; i++) {
		if (strcmp(hooks[i].program, bpf_program__name(program)) != 0)
			continue;
		options->attach_btf_id = loader->function_ids[i];
		options->attach_btf_obj_fd = loader->btf_fds[i];
	}
	return 0;
}

/* @wanted has a bit a hook. Returns 0, or -errno if they could not be loaded. */
static int attach_together(struct rscope_loader *loader, unsigned int wanted)
{
	struct verbs *skeleton = verbs__open();
	struct bpf_program *programs[HOOKS];
	int err = skeleton ? share_maps(loader, skeleton) : -ENOMEM;

	for (size_t i = 0; !err && i < HOOKS; i++) {
		programs[i] = bpf_object__find_program_by_name(skeleton->obj, hooks[i].program);
		bpf_program__set_autoload(programs[i], wanted >> i & 1);
	}
	if (!err)
		err = verbs__load(skeleton);
	for (size_t i = 0; i < HOOKS; i++) {
		if (!(wanted >> i & 1))
			continue;
		if (err || (hooks[i].tells_of_qps && loader->links[0] < 0))
			loader->links[i] = err ?: loader->links[0];
		else
			loader->links[i] =
				bpf_raw_tracepoint_open(NULL, bpf_program__fd(programs[i]));
	}
	verbs__destroy(skeleton);
	return err;
}

/* The handlers stay for good: libbpf 1.1 frees their list twice if the last one is removed. */
static void take_over_aiming(struct rscope_loader *loader)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, aiming, .cookie = (long)loader,
		    .prog_prepare_load_fn = aim);

	if (loader->is_aiming)
		return;
	loader->is_aiming = true;
	libbpf_register_prog_handler("fentry", BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, &aiming);
	libbpf_register_prog_handler("fexit", BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, &aiming);
}

static void attach(struct rscope_loader *loader, unsigned int wanted)
{
	struct rscope_module_types modules[MODULES];
	struct btf *kernel;

	if (!loader->verbose)
		libbpf_set_print(NULL);
	kernel = btf__load_vmlinux_btf();
	if (!kernel)
		return;
	for (int i = 0; i < MODULES; i++)
		modules[i] = rscope_open_module_types(module_names[i], kernel);
	for (size_t i = 0; i < HOOKS; i++) {
		const struct rscope_module_types *module = &modules[hooks[i].module];

		if (!(wanted >> i & 1))
			continue;
		loader->function_ids[i] =
			rscope_find_function(module->btf ?: kernel, hooks[i].function);
		loader->btf_fds[i] = module->btf ? module->fd : 0;
		if (!loader->function_ids[i]) {
			loader->links[i] = module->fd == -EPERM ? -EPERM : -ESRCH;
			wanted &= ~(1U << i);
		}
	}
	take_over_aiming(loader);
	/* One program that the verifier refuses fails them all, and must cost only what it gives.
	 */
	if (wanted && attach_together(loader, wanted))
		for (size_t i = 0; i < HOOKS; i++)
			if (wanted >> i & 1)
				attach_together(loader, 1U << i);
	for (int i = 0; i < MODULES; i++)
		rscope_close_module_types(&modules[i]);
	btf__free(kernel);
}

static bool module_has(const char *folder, enum module module, const char *file)
{
	char path[96];

	snprintf(path, sizeof(path), "%s/%s%s", folder, module_names[module], file);
	return !access(path, F_OK);
}

/* A hook cannot go on a module that is still starting. One that is built in has no such file. */
static bool is_live(enum module module)
{
	char path[64], state[8] = "";
	FILE *file;

	snprintf(path, sizeof(path), "/sys/module/%s/initstate", module_names[module]);
	file = fopen(path, "re");
	if (!file)
		return false;
	if (!fgets(state, sizeof(state), file))
		*state = '\0';
	fclose(file);
	return !strcmp(state, "live\n");
}

static const char *reason(const struct rscope_loader *loader, size_t hook)
{
	if (loader->links[hook] == -EPERM)
		return "no permission, which takes root or CAP_SYS_ADMIN";
	if (access("/sys/kernel/btf/vmlinux", F_OK))
		return "the kernel has no BTF (CONFIG_DEBUG_INFO_BTF)";
	if (!module_has("/sys/kernel/btf", hooks[hook].module, ""))
		return "an RDMA module has no BTF; build it with CONFIG_DEBUG_INFO_BTF_MODULES";
	if (loader->links[hook] == -ESRCH)
		return "this kernel lacks a function that is hooked";
	return "the kernel refused a hook, and --verbose shows why";
}

static void describe_gaps(const struct rscope_loader *loader, struct rscope_trace_gaps *gaps)
{
	size_t length = 0, first = HOOKS;
	char lost[160] = "";

	for (size_t i = 0; i < HOOKS; i++) {
		if (loader->links[i] >= 0 || !hooks[i].gives || !loader->tried[hooks[i].module])
			continue;
		first = rscope_min(first, i);
		if (length < sizeof(lost))
			length += snprintf(lost + length, sizeof(lost) - length, "%s%s",
					   length ? ", " : "", hooks[i].gives);
	}
	if (first == HOOKS)
		*gaps->text = '\0';
	else
		snprintf(gaps->text, sizeof(gaps->text), "%s are not traced: %s",
			 !first || length >= sizeof(lost)
				 ? "QPs' peers, their events and failed verbs"
				 : lost,
			 reason(loader, first));
}

void rscope_loader_follow(struct rscope_loader *loader, struct rscope_trace_gaps *gaps)
{
	/* A built-in core may have the others built in too, which nothing in sysfs shows. */
	bool built_in = rscope_has_rdma_core() && !module_has("/sys/module", IB_CORE, "/initstate");
	unsigned int wanted = 0;

	for (int module = 0; module < MODULES; module++) {
		bool is_there = !loader->tried[module] && is_live(module);

		for (size_t i = 0; i < HOOKS; i++)
			if ((int)hooks[i].module == module && loader->links[i] < 0 &&
			    (is_there || (built_in && !loader->tried[IB_CORE])))
				wanted |= 1U << i;
		loader->tried[module] |= is_there;
	}
	loader->tried[IB_CORE] |= built_in;
	if (wanted)
		attach(loader, wanted);
	describe_gaps(loader, gaps);
}
