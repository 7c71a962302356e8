// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "answer.h"

#include <dlfcn.h>
#include <errno.h>

#include "../run/launch.h"
#include "control/key_file.h"
#include "probe/verbs/end.h"

int load_probe_verbs(const struct rscope_probe_verbs **verbs, struct rscope_error *error)
{
	char folder[PATH_MAX], path[PATH_MAX + NAME_MAX];
	int err = find_library(RSCOPE_PROBE_LIBRARY, folder, error);
	void *library;

	if (err)
		return err;
	snprintf(path, sizeof(path), "%s/" RSCOPE_PROBE_LIBRARY, folder);
	library = dlopen(path, RTLD_NOW);
	*verbs = library ? dlsym(library, RSCOPE_PROBE_SYMBOL) : NULL;
	return *verbs ? 0
		      : rscope_fail(
				error, ELIBACC,
				"%s; install libibverbs and librdmacm, and check LD_LIBRARY_PATH",
				dlerror());
}

int answer_probes(const struct settings *settings, struct rscope_probe_listener **listener,
		  struct rscope_error *error)
{
	const char *key_path = settings->control.key_path;
	struct rscope_peer_key key;
	struct rscope_listener_options options = { NULL, settings->control.port,
						   key_path ? &key : NULL, tell };
	int err = key_path ? rscope_read_key(key_path, &key, error) : 0;

	err = err ?: load_probe_verbs(&options.verbs, error) ?: rscope_listen_for_probes(&options, listener, error);
	if (!err)
		tell("answering probes on TCP port %u, from %s", options.port,
		     key_path ? "those who have the key" : "anybody");
	return err;
}
