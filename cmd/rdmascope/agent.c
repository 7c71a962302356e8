// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/outputs.h"
#include "agent/saver.h"
#include "common/session.h"
#include "control/socket/server.h"
#include "findings/episodes.h"
#include "host/trace/keeper.h"
#include "probing/answer.h"
#include "proto/agent.h"
#include "util/descriptor.h"

struct agent {
	struct settings *settings; /* the source points into these, so they stay where they are */
	struct settings reloaded;  /* what those point to, after a reload */
	struct session session;
	struct outputs outputs;
	struct saver saver;
	struct rscope_episodes episodes;
	struct rscope_server *server;
	struct rscope_controller *controller;
	struct rscope_probe_listener *probe_listener;
	int hangup_fd;
};

static bool same_text(const char *a, const char *b)
{
	return a && b ? !strcmp(a, b) : a == b;
}

static bool same_control(const struct rscope_control_options *a,
			 const struct rscope_control_options *b)
{
	return same_text(a->socket_path, b->socket_path) && same_text(a->key_path, b->key_path) &&
	       a->ack_timeout_ns == b->ack_timeout_ns && a->budget == b->budget &&
	       !memcmp(&a->group_range, &b->group_range, sizeof(a->group_range)) &&
	       a->xdp_fan_out == b->xdp_fan_out && a->port == b->port &&
	       a->manage_qdisc == b->manage_qdisc && a->dry_run == b->dry_run;
}

static bool needs_restart(const struct settings *old, const struct settings *new)
{
	const struct rscope_source_options *a = &old->source, *b = &new->source;

	return a->hooks.xdp != b->hooks.xdp || a->hooks.clsact != b->hooks.clsact ||
	       a->hooks.promiscuous != b->hooks.promiscuous || a->file_count != b->file_count ||
	       old->controls != new->controls || old->answers_probes != new->answers_probes ||
	       !same_control(&old->control, &new->control) ||
	       memcmp(&a->engine, &b->engine, sizeof(a->engine)) != 0 ||
	       !rscope_filters_are_equal(&a->collector.filter, &b->collector.filter) ||
	       !same_text(old->packets.folder, new->packets.folder) ||
	       old->packets.keep != new->packets.keep || a->host.no_tracing != b->host.no_tracing ||
	       !same_text(a->host.sysfs, b->host.sysfs) ||
	       !same_text(a->host.llc_references, b->host.llc_references) ||
	       !same_text(a->host.llc_misses, b->host.llc_misses) ||
	       !same_text(old->http_address, new->http_address) ||
	       !same_text(old->socket_path, new->socket_path) || !same_text(old->group, new->group);
}

static void adopt(struct settings *settings, const struct settings *new)
{
	settings->prometheus_path = new->prometheus_path;
	settings->jsonl_path = new->jsonl_path;
	settings->csv_path = new->csv_path;
	settings->prometheus = new->prometheus;
	settings->journal = new->journal;
	settings->listed_flows = new->listed_flows;
	settings->interval_ns = new->interval_ns;
	settings->finding_timeout_ns = new->finding_timeout_ns;
	settings->source.hooks.interfaces = new->source.hooks.interfaces;
	settings->source.hooks.interface_count = new->source.hooks.interface_count;
	settings->source.collector.idle_ns = new->source.collector.idle_ns;
}

/* A file's updates fall wherever reading has got to, so its findings cover the whole of it. */
static void time_findings(struct agent *agent)
{
	struct rscope_spells *spells = &agent->session.source->collector.spells;

	spells->end = rscope_source_progress(agent->session.source) < 0;
	spells->timeout_ns = agent->episodes.timeout_ns = agent->settings->finding_timeout_ns;
}

static void reload(void *context)
{
	struct agent *agent = context;
	struct settings *settings = agent->settings, new;
	struct signalfd_siginfo signal;
	struct rscope_error error;

	if (read(agent->hangup_fd, &signal, sizeof(signal)) < 0)
		return;
	if (parse_options(settings->command, settings->argc, settings->argv, &new, &error) ||
	    outputs_check(&new, &error)) {
		tell("not reloaded, and going on as before: %s", error.text);
		free_settings(&new);
		return;
	}
	adopt(settings, &new);
	free_settings(&agent->reloaded);
	agent->reloaded = new;
	time_findings(agent);
	agent->session.tick_ns = 0;
	if (!new.config_path)
		tell("there is no configuration file to reload");
	else
		tell("reloaded %s%s", new.config_path,
		     needs_restart(settings, &new) ? "; some of its changes need a restart" : "");
}

static void serve(void *server)
{
	rscope_server_serve(server);
}

/* The files do not depend on the socket, so only one that was asked for by name has to open. */
static int open_server(struct agent *agent, struct rscope_error *error)
{
	const struct settings *settings = agent->settings;
	int err;

	if (!settings->socket_path) {
		if (settings->files.count || !settings->source.host.own_sysfs)
			return 0;
		mkdir(RSCOPE_AGENT_FOLDER, 0755);
	}
	err = rscope_server_open(settings->socket_path ?: RSCOPE_AGENT_SOCKET, settings->group,
				 outputs_write_for_client, &agent->outputs, &agent->server, error);
	if (err && !settings->socket_path)
		tell("warning: top will not see this agent: %s", error->text);
	return settings->socket_path ? err : 0;
}

static int refresh_control(struct agent *agent, struct rscope_error *error)
{
	struct rscope_source *source = agent->session.source;
	const struct rscope_control *control = &source->snapshot.control;
	int streams_fd =
		source->kernel ? rscope_kernel_table_fd(source->kernel, RSCOPE_TABLE_STREAMS) : -1;
	bool first = !control->present;
	int err =
		rscope_controller_refresh(agent->controller, &source->snapshot, streams_fd, error);

	if (!err && first)
		tell("controlling%s, with a budget of %s%s%s",
		     control->dry_run ? " in a dry run" : "",
		     rscope_bytes_text((double)control->full_budget).s,
		     *control->llc_missing ? ", on credits alone: " : "", control->llc_missing);
	return err;
}

static void announce(const struct rscope_finding *finding, const char *news, uint64_t ns,
		     void *context)
{
	struct agent *agent = context;

	outputs_log_finding(finding, news, ns, &agent->outputs);
	if (!strcmp(news, "began"))
		saver_note(&agent->saver, finding);
}

static int publish(struct agent *agent, struct rscope_error *error)
{
	int err = agent->controller ? refresh_control(agent, error) : 0;

	if (err)
		return err;
	session_show_warnings(&agent->session);
	if (rscope_follow_findings(&agent->episodes, &agent->session.source->snapshot))
		return rscope_out_of_memory(error);
	err = saver_update(&agent->saver, error);
	if (err)
		return err;
	if (agent->server)
		rscope_server_update(agent->server);
	return outputs_update(&agent->outputs, error);
}

static int work(struct agent *agent, struct rscope_error *error)
{
	struct rscope_source *source = agent->session.source;
	int err = outputs_open(&agent->outputs, error) ?: open_server(agent, error);

	agent->settings->control.llc_misses = agent->settings->source.host.llc_misses;
	err = err ?: saver_open(&agent->saver, &agent->session, agent->settings, error);
	if (!err && agent->settings->controls)
		err = rscope_controller_open(&agent->settings->control, &agent->controller, error);
	if (!err && agent->settings->answers_probes)
		err = answer_probes(agent->settings, &agent->probe_listener, error);
	if (err)
		return err;
	if (!has_outputs(agent->settings))
		tell("writing no file: findings go to this log, and 'rdmascope top' shows the rest");
	source->snapshot.run = arc4random_uniform(INT32_MAX) + 1;
	agent->outputs.snapshot = &source->snapshot;
	agent->session.watchers[0] = (struct watcher){ agent->hangup_fd, reload, agent };
	if (agent->server)
		agent->session.watchers[1] =
			(struct watcher){ rscope_server_fd(agent->server), serve, agent->server };
	err = rscope_source_refresh(source, error) ?: publish(agent, error);
	while (!err && !source->snapshot.ended && !outputs_are_unread(&agent->outputs)) {
		if (session_tick(&agent->session, agent->settings->interval_ns))
			err = rscope_source_refresh(source, error);
		else
			err = rscope_source_finish(source, error);
		err = err ?: publish(agent, error);
	}
	return err;
}

static int check_purpose(const struct settings *settings, struct rscope_error *error)
{
	for (size_t i = 0; i < settings->files.count; i++)
		if (rscope_is_recording(settings->files.items[i]))
			return rscope_fail(
				error, EINVAL,
				"%s is a recording; open it with 'rdmascope read' or 'top -r'",
				settings->files.items[i]);
	if (settings->files.count && !has_outputs(settings) && !settings->socket_path)
		return rscope_fail(
			error, EINVAL,
			"the agent has nowhere to write; give --prometheus FILE, --jsonl FILE or --csv FILE");
	return 0;
}

static int check_control(const struct settings *settings, struct rscope_error *error)
{
	const struct rscope_control_options *control = &settings->control;

	if (settings->controls && settings->files.count)
		return rscope_fail(
			error, EINVAL,
			"--control acts on this host's traffic, so it does not go with -r");
	if (settings->answers_probes && !control->key_path)
		return rscope_fail(
			error, EINVAL,
			"an agent answers only probes that have its key; add --peer-key FILE");
	if (!settings->controls && (control->manage_qdisc || control->dry_run || control->budget ||
				    (control->key_path && !settings->answers_probes)))
		return rscope_fail(
			error, EINVAL,
			"--manage-qdisc, --budget, --dry-run and --peer-key do nothing by themselves; add --control");
	return 0;
}

static int catch_hangups(void)
{
	sigset_t hangup;

	sigemptyset(&hangup);
	sigaddset(&hangup, SIGHUP);
	sigprocmask(SIG_BLOCK, &hangup, NULL);
	return signalfd(-1, &hangup, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* Returns the exit status. */
static int run_until_stopped(struct settings *settings)
{
	struct agent agent = { .settings = settings, .outputs.settings = settings };
	struct rscope_error error;
	int err, stop_fd;
	bool complete;

	agent.hangup_fd = catch_hangups();
	if (session_open(&agent.session, settings, &error))
		return complain(&error, EXIT_REFUSED);
	rscope_ledger_init(&agent.outputs.ledger);
	rscope_episodes_init(&agent.episodes);
	agent.episodes.announce = announce;
	agent.episodes.context = &agent;
	time_findings(&agent);
	err = work(&agent, &error);

	/* The hooks and the control go first, whatever the files are waiting for. */
	stop_fd = dup(agent.session.stop_fd);
	rscope_controller_close(agent.controller);
	rscope_server_close(agent.server);
	rscope_stop_listening(agent.probe_listener);
	session_close(&agent.session);
	saver_close(&agent.saver);
	complete = outputs_finish(&agent.outputs, stop_fd);
	rscope_close_if_open(&stop_fd);
	rscope_episodes_free(&agent.episodes);
	free_settings(&agent.reloaded);
	if (err)
		return complain(&error, EXIT_REFUSED);
	return complete ? 0 : EXIT_REFUSED;
}

static int shed_privilege(struct rscope_source_options *source, struct rscope_error *error)
{
	bool traces = !source->host.no_tracing && source->host.own_sysfs && !source->file_count;
	int err = rscope_shed_admin(traces, source->verbose, &source->host.keeper);

	return err ? rscope_fail(error, -err, "cannot give up CAP_SYS_ADMIN: %s", strerror(-err))
		   : 0;
}

static int run_agent(struct settings *settings)
{
	struct rscope_error error;
	int status;

	if (outputs_check(settings, &error) || check_purpose(settings, &error) ||
	    check_control(settings, &error))
		return complain(&error, EXIT_USAGE);
	if (shed_privilege(&settings->source, &error) || spool_log(&error))
		return complain(&error, EXIT_REFUSED);
	status = run_until_stopped(settings);
	rscope_keeper_free(settings->source.host.keeper);
	drain_log();
	return status;
}

const struct command agent_command = {
	.name = "agent",
	.synopsis = "[-i IFACE... | -r FILE...] [--prometheus FILE] [--jsonl FILE] [OPTION...]",
	.summary = "Keep metric files up to date and log findings, until stopped. SIGHUP reloads.",
	.examples =
		"  rdmascope agent --prometheus /var/lib/prometheus/node-exporter/rdma.prom\n"
		"  rdmascope agent --http 192.0.2.1:9737\n"
		"  rdmascope agent --config /etc/rdmascope/rdmascope.conf\n"
		"  rdmascope agent --control --manage-qdisc --peer-key /etc/rdmascope/peer.key\n"
		"  tcpdump -i mlx5_0 -s 256 -U -w - | rdmascope agent -r - --jsonl rdma.jsonl\n",
	.options = FOR_LIVE | FOR_EITHER_SOURCE | FOR_AGENT,
	.interval_ns = 5 * RSCOPE_SECOND,
	.run = run_agent,
};
