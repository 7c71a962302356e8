// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/trace/targets.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <errno.h>
#include <string.h>

#include "util/descriptor.h"

static bool is_of_module(int fd, const char *module)
{
	char name[64] = "";
	struct bpf_btf_info info = { .name = (__u64)(unsigned long)name, .name_len = sizeof(name) };
	__u32 size = sizeof(info);

	return !bpf_obj_get_info_by_fd(fd, &info, &size) && info.kernel_btf &&
	       !strcmp(name, module);
}

struct rscope_module_types rscope_open_module_types(const char *module, struct btf *kernel)
{
	struct rscope_module_types types = { 0 };
	__u32 id = 0;

	while (!(types.fd = bpf_btf_get_next_id(id, &id))) {
		types.fd = bpf_btf_get_fd_by_id(id);
		if (types.fd >= 0 && is_of_module(types.fd, module)) {
			types.btf = btf__load_from_kernel_by_id_split(id, kernel);
			break;
		}
		rscope_close_if_open(&types.fd);
	}
	return types;
}

void rscope_close_module_types(struct rscope_module_types *types)
{
	btf__free(types->btf);
	rscope_close_if_open(&types->fd);
}

__u32 rscope_find_function(const struct btf *btf, const char *name)
{
	const struct btf *base = btf__base_btf(btf);

	for (__u32 id = base ? btf__type_cnt(base) : 1; id < btf__type_cnt(btf); id++) {
		const struct btf_type *type = btf__type_by_id(btf, id);

		if (btf_is_func(type) && !strcmp(btf__name_by_offset(btf, type->name_off), name))
			return id;
	}
	return 0;
}
