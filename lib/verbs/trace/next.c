// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Finding the libraries that our calls go on to. */
#include "verbs/credits.h"
#include "verbs/trace/tracer.h"

void *find_real(void **found, const char *library, const char *name, const char *version)
{
	void *call = rscope_load(found), *handle;

	if (call)
		return call;
	call = dlvsym(RTLD_NEXT, name, version);
	if (!call) {
		/* The handle is kept, so that the call stays. */
		handle = dlopen(library, RTLD_LAZY);
		call = handle ? dlvsym(handle, name, version) : NULL;
	}
	rscope_store(found, call);
	return call;
}

static bool shim_follows;

/* Not under our lock, which a constructor may want while the loader's is held. */
__attribute__((constructor)) static void look_for_shim(void)
{
	shim_follows = rscope_shim_yield && dlsym(RTLD_NEXT, "rscope_shim_yield");
	dlerror();
}

bool comes_before_shim(void)
{
	return shim_follows;
}
