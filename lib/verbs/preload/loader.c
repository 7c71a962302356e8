// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Programs such as NCCL open libibverbs themselves and look its calls up in that handle, which
 * passes a preloaded library by. They get this library's handle instead. A lookup there finds our
 * calls first, and then all the rest in libibverbs, which we depend on.
 */
#include <dlfcn.h>
#include <string.h>

#define VERBS_STEM "libibverbs.so"

typedef void *dlopen_call(const char *name, int flags);

static dlopen_call *real_dlopen;

/* NULL unless @name is the very libibverbs that our calls go on to. */
static __attribute__((noinline)) void *stand_in_for(const char *name, int flags)
{
	void *asked, *ours, *handle = NULL;
	Dl_info self;

	if (!name || strncmp(basename(name), VERBS_STEM, strlen(VERBS_STEM)) != 0)
		return NULL;
	asked = real_dlopen(name, flags | RTLD_NOLOAD);
	ours = real_dlopen(VERBS_STEM ".1", RTLD_LAZY | RTLD_NOLOAD);
	if (asked && asked == ours && dladdr(&real_dlopen, &self))
		handle = real_dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
	if (asked)
		dlclose(asked);
	if (ours)
		dlclose(ours);
	return handle;
}

/*
 * The loader takes RUNPATH and $ORIGIN from whoever its return address is in, so the last call must
 * be a jump. verbs.mk sees to that.
 */
void *dlopen(const char *name, int flags)
{
	void *handle;

	if (!__atomic_load_n(&real_dlopen, __ATOMIC_RELAXED))
		__atomic_store_n(&real_dlopen, (dlopen_call *)dlsym(RTLD_NEXT, "dlopen"),
				 __ATOMIC_RELAXED);
	handle = stand_in_for(name, flags);
	if (handle)
		return handle;
	return real_dlopen(name, flags);
}
