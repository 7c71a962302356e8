/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Finds a function in a module's BTF. libbpf can too, but it searches all of the kernel's own types
 * again for each module and each function, which takes seconds.
 */
#pragma once

#include <linux/types.h>

struct btf;

struct rscope_module_types {
	struct btf *btf; /* NULL if the module has none */
	int fd;		 /* the kernel's handle on it, or -errno */
};

/* @kernel is the kernel's own BTF, which must outlast the result. It takes CAP_SYS_ADMIN. */
struct rscope_module_types rscope_open_module_types(const char *module, struct btf *kernel);
void rscope_close_module_types(struct rscope_module_types *types);

/* The id of a function that @btf itself has, and not just its base; or 0. */
__u32 rscope_find_function(const struct btf *btf, const char *name);
