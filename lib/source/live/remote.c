// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A source that is the agent running on this host, asked through its socket. */
#include <unistd.h>

#include "format/json/read.h"
#include "proto/agent.h"
#include "source/source.h"

struct remote {
	struct rscope_source source;
	const char *path;
	struct rscope_pool flows;
	bool answering;
};

static size_t receive(void *buffer, size_t size, void *fd)
{
	return read(*(int *)fd, buffer, size);
}

static int ask(const char *path, json_t **report, struct rscope_error *error)
{
	int fd = rscope_agent_dial(path, SOCK_STREAM), err = 0;
	const char *refusal;

	*report = NULL;
	if (fd < 0)
		return rscope_fail(error, -fd,
				   "no agent answers at %s (%s); start 'rdmascope agent'", path,
				   strerror(-fd));
	/* A refusal may have come already, with the socket closed behind it. */
	send(fd, RSCOPE_SNAPSHOT_REQUEST, strlen(RSCOPE_SNAPSHOT_REQUEST), MSG_NOSIGNAL);
	*report = json_load_callback(receive, &fd, JSON_DISABLE_EOF_CHECK, NULL);
	close(fd);
	refusal = json_string_value(json_object_get(*report, "error"));
	if (refusal)
		err = rscope_fail(error, EACCES, "the agent at %s refuses: %s", path, refusal);
	else if (!rscope_json_is_report(*report))
		err = rscope_fail(
			error, EPROTO,
			"the agent at %s gave no report that can be read; check its log and its version",
			path);
	if (err)
		json_decref(*report);
	return err;
}

static int take(struct remote *remote, json_t *report, struct rscope_error *error)
{
	struct rscope_source *source = &remote->source;
	int err = rscope_read_json(&source->snapshot, &remote->flows, report);
	const json_t *warning;
	size_t i;

	source->snapshot.warnings.count = 0;
	json_array_foreach(json_object_get(report, "warnings"), i, warning)
		rscope_snapshot_warn(&source->snapshot, "%s", json_string_value(warning) ?: "");
	json_decref(report);
	remote->answering = true;
	return err || rscope_collect_imported(&source->collector) ? rscope_out_of_memory(error) : 0;
}

/* An agent that is restarting comes back, so its last report stays until then. */
static int refresh(struct rscope_source *source, struct rscope_error *error)
{
	struct remote *remote = (struct remote *)source;
	json_t *report;

	if (!ask(remote->path, &report, error))
		return take(remote, report, error);
	if (remote->answering)
		rscope_snapshot_warn(&source->snapshot, "these figures are old: %s", error->text);
	remote->answering = false;
	return 0;
}

static void release(struct rscope_source *source)
{
	rscope_pool_clear(&((struct remote *)source)->flows);
}

int rscope_open_remote(const struct rscope_source_options *options, struct rscope_source **opened,
		       struct rscope_error *error)
{
	static const struct rscope_source_ops ops = { .refresh = refresh, .release = release };
	struct remote *remote = calloc(1, sizeof(*remote));
	struct rscope_source *source;
	json_t *report;

	if (!remote)
		return rscope_out_of_memory(error);
	source = *opened = &remote->source;
	source->ops = &ops;
	source->done_fd = -1;
	remote->path = options->agent_socket;
	rscope_collector_init(&source->collector, &options->collector, NULL, &source->snapshot);
	return ask(remote->path, &report, error) ?: take(remote, report, error);
}
