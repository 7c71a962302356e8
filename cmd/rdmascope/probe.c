// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/session.h"
#include "control/key_file.h"
#include "probing/answer.h"
#include "probing/targets.h"

static int listen_until_stopped(const struct settings *settings)
{
	struct pollfd stop = { catch_signals(settings->command), POLLIN, 0 };
	const struct probe_settings *probe = &settings->probe;
	struct rscope_probe_listener *listener;
	struct rscope_error error;

	if (probe->hosts.count || probe->host_file || probe->like) {
		tell("--listen answers the probes of other hosts; give the host to probe on those");
		return EXIT_USAGE;
	}
	if (answer_probes(settings, &listener, &error))
		return complain(&error, EXIT_REFUSED);
	while (poll(&stop, 1, -1) < 0 && errno == EINTR)
		;
	rscope_stop_listening(listener);
	return 0;
}

static void show_step(const struct rscope_probe *probe, const char *step)
{
	tell("%s by %s: trying %s", probe->target, probe->rail.s, step);
}

/* With many hosts, a line for each is enough. */
static void show_start(const struct rscope_probe *probe, const char *step)
{
	if (!probe->directions->tried)
		tell("probing %s by %s", probe->target, probe->rail.s);
}

static int report(const struct rscope_snapshot *snapshot, const struct settings *settings)
{
	const struct rscope_probe *first = snapshot->probing.probes.items;
	bool is_whole = true;
	int status;

	if (snapshot->probing.probes.count == 1 && *first->trouble && !first->directions->tried) {
		tell("%s", first->trouble);
		return EXIT_REFUSED;
	}
	rscope_list_for_each(probe, &snapshot->probing.probes)
		is_whole &= !*probe->trouble;
	status = print_report(snapshot, settings);
	return status ?: is_whole ? 0 : EXIT_REFUSED;
}

static int run_probe(struct settings *settings)
{
	const char *key_path = settings->control.key_path;
	struct rscope_snapshot snapshot = { 0 };
	struct rscope_prober_options options;
	target_list targets = { 0 };
	struct rscope_peer_key key;
	struct rscope_error error;
	int err, status;

	if (settings->probe.listens)
		return listen_until_stopped(settings);
	err = list_targets(settings, &targets, &error);
	status = err == -EINVAL ? EXIT_USAGE : EXIT_REFUSED;
	if (!err && key_path)
		err = rscope_read_key(key_path, &key, &error);
	options =
		(struct rscope_prober_options){ NULL, settings->control.port,
						settings->probe.port_count, key_path ? &key : NULL,
						targets.count > 1 ? show_start : show_step };
	err = err ?: load_probe_verbs(&options.verbs, &error) ?: rscope_probe_hosts(&options, targets.items, targets.count, &snapshot, &error);
	status = err ? complain(&error, status) : report(&snapshot, settings);
	rscope_snapshot_free(&snapshot);
	free(targets.items);
	return status;
}

const struct command probe_command = {
	.name = "probe",
	.synopsis = "--listen | HOST... [OPTION...]",
	.summary = "Find the path, class or size that loses packets between two hosts.",
	.examples = "  rdmascope probe --listen\n"
		    "  rdmascope probe 192.0.2.7\n"
		    "  rdmascope probe --like 4711 --fail-on error\n"
		    "  rdmascope probe --hosts nodes.txt --peer-key /etc/rdmascope/peer.key\n",
	.options = FOR_JSON | FOR_REPORTS | FOR_PROBE,
	.run = run_probe,
};
