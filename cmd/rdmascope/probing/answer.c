// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "answer.h"

#include "control/key_file.h"

int answer_probes(const struct settings *settings, struct rscope_probe_listener **listener,
		  struct rscope_error *error)
{
	const char *key_path = settings->control.key_path;
	struct rscope_peer_key key;
	struct rscope_listener_options options = { settings->control.port, key_path ? &key : NULL,
						   tell };
	int err = key_path ? rscope_read_key(key_path, &key, error) : 0;

	err = err ?: rscope_listen_for_probes(&options, listener, error);
	if (!err)
		tell("answering probes on TCP port %u, from %s", options.port,
		     key_path ? "those who have the key" : "anybody");
	return err;
}
