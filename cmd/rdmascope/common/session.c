// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "session.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "model/finding.h"
#include "packets.h"
#include "page_file.h"
#include "proto/agent.h"
#include "source/excerpts/ring.h"
#include "util/clock.h"

/* Waits for --since with nothing attached yet, and makes the end count from then. */
static void await_window(struct rscope_source_options *options, uint64_t duration_ns)
{
	uint64_t now_ns = rscope_clock(CLOCK_REALTIME);
	uint64_t wait_ns = rscope_elapsed(now_ns, rscope_moment_ns(options->since, now_ns, 0));
	struct timespec wait = rscope_timespec(wait_ns);

	while (nanosleep(&wait, &wait) && errno == EINTR)
		;
	if (options->until.kind == RSCOPE_RELATIVE)
		options->until.ns = rscope_elapsed(wait_ns, options->until.ns);
	if (duration_ns)
		options->until = (struct rscope_moment){ RSCOPE_RELATIVE, duration_ns };
}

int catch_signals(const struct command *command)
{
	static const int ending[] = { SIGINT,  SIGTERM, SIGHUP,	 SIGQUIT,
				      SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU };
	struct sigaction hangup;
	sigset_t signals;

	/* These two come from a write, which then fails and is reported. */
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	sigemptyset(&signals);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(ending); i++)
		sigaddset(&signals, ending[i]);
	/* It makes the agent reload, and nohup has it ignored. */
	if (command->options & FOR_AGENT ||
	    (!sigaction(SIGHUP, NULL, &hangup) && hangup.sa_handler == SIG_IGN))
		sigdelset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	return signalfd(-1, &signals, SFD_CLOEXEC);
}

void allow_more_files(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		return;
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

int session_open(struct session *session, struct settings *settings, struct rscope_error *error)
{
	struct rscope_source_options *options = &settings->source;
	int err = check_page_file(settings, error);

	if (err)
		return err;
	allow_more_files();
	if (!options->file_count && !options->agent_socket) {
		err = rscope_hooks_check(&options->hooks, error);
		if (err)
			return err;
		await_window(options, settings->duration_ns);
	}
	*session = (struct session){ .stop_fd = catch_signals(settings->command) };
	if (session->stop_fd < 0)
		return rscope_fail(error, errno, "cannot catch signals: %m");
	session->history.filter = options->collector.filter;
	options->history = settings->html_path ? &session->history : NULL;
	err = packets_prepare(session, settings, error)
		      ?: rscope_source_open(options, &session->source, error);
	/* Whoever reads the files a second time must not add to it. */
	options->history = NULL;
	if (err) {
		rscope_history_free(&session->history);
		rscope_ring_free(session->ring);
		close(session->stop_fd);
	}
	session->tick_ns = rscope_clock(CLOCK_MONOTONIC);
	return err;
}

/* Options that say how to look at the host ask for a look of one's own. */
static bool leaves_it_to_agent(const struct settings *settings)
{
	const struct rscope_source_options *source = &settings->source;

	return !settings->no_agent && !source->file_count && !source->hooks.interface_count &&
	       source->host.own_sysfs && !source->host.no_tracing && !source->host.llc_references &&
	       !source->host.llc_misses && !source->engine.iwarp_port_count &&
	       !source->since.kind && !source->until.kind;
}

int session_open_best(struct session *session, struct settings *settings,
		      struct rscope_error *error)
{
	struct rscope_source_options *source = &settings->source;
	struct rscope_error refusal;
	int refused, err;

	source->line_by_line = true;
	source->agent_socket = settings->socket_path;
	if (source->agent_socket || !leaves_it_to_agent(settings))
		return session_open(session, settings, error);
	source->agent_socket = RSCOPE_AGENT_SOCKET;
	refused = session_open(session, settings, &refusal);
	if (!refused)
		return 0;
	source->agent_socket = NULL;
	err = session_open(session, settings, error);
	if (!err && refused != -ENOENT && refused != -ECONNREFUSED)
		rscope_snapshot_warn(&session->source->snapshot, "%s", refusal.text);
	return err;
}

void session_close(struct session *session)
{
	rscope_source_close(session->source);
	rscope_history_free(&session->history);
	rscope_ring_free(session->ring);
	close(session->stop_fd);
}

bool session_tick(struct session *session, uint64_t interval_ns)
{
	enum {
		STOP = SESSION_WATCHERS,
		DONE
	};
	struct pollfd waits[] = { [STOP] = { session->stop_fd, POLLIN, 0 },
				  [DONE] = { session->source->done_fd, POLLIN, 0 } };
	uint64_t left_ns;

	/* After a stall, carry on from now instead of catching up. */
	session->tick_ns =
		rscope_max(session->tick_ns + interval_ns, rscope_clock(CLOCK_MONOTONIC));
	do {
		struct timespec left;

		for (int i = 0; i < SESSION_WATCHERS; i++)
			waits[i] = (struct pollfd){
				session->watchers[i].ready ? session->watchers[i].fd : -1, POLLIN, 0
			};
		left_ns = rscope_elapsed(rscope_clock(CLOCK_MONOTONIC), session->tick_ns);
		left = rscope_timespec(left_ns);
		if (ppoll(waits, RSCOPE_ARRAY_SIZE(waits), &left, NULL) < 0 && errno != EINTR)
			return false;
		if (waits[STOP].revents || waits[DONE].revents)
			return false;
		for (int i = 0; i < SESSION_WATCHERS; i++)
			if (waits[i].revents && session->watchers[i].ready)
				session->watchers[i].ready(session->watchers[i].context);
	} while (left_ns);
	return true;
}

void tell_finding(const struct rscope_snapshot *snapshot, const struct rscope_finding *finding,
		  const char *news, uint64_t ns)
{
	const struct rscope_owner *owner = rscope_finding_owner(finding);
	struct rscope_subject subject = rscope_finding_subject(finding);

	tell("%s: %s %s at %s%s%s%s%s: %s", rscope_severity_name(finding->severity), finding->id,
	     news, rscope_time_text(rscope_wall_time(snapshot, ns)).s, *subject.s ? ", " : "",
	     subject.s, owner ? ", " : "", owner ? rscope_owner_text(owner).s : "",
	     finding->evidence);
}

void session_note_history(struct session *session, const struct settings *settings)
{
	if (settings->html_path && !settings->source.file_count)
		rscope_history_take(&session->history, "", &session->source->snapshot, true);
}

void session_show_warnings(struct session *session)
{
	const struct rscope_snapshot *snapshot = &session->source->snapshot;

	for (size_t i = rscope_elapsed(snapshot->warnings_dropped, session->warnings_shown);
	     i < snapshot->warnings.count; i++)
		tell("warning: %s", snapshot->warnings.items[i].text);
	session->warnings_shown = snapshot->warnings_dropped + snapshot->warnings.count;
}

int print_report(const struct rscope_snapshot *snapshot, const struct settings *settings)
{
	struct rscope_error error;
	int status;

	if (settings->json ? rscope_write_json(stdout, snapshot, false)
			   : rscope_write_report(stdout, snapshot, settings->everything)) {
		rscope_out_of_memory(&error);
		return complain(&error, EXIT_REFUSED);
	}
	status = flush_output();
	if (!status && settings->fail_on && snapshot->findings.count &&
	    snapshot->findings.items[0].severity >= settings->fail_on)
		status = EXIT_FINDINGS;
	return status;
}

int session_report(struct session *session, const struct settings *settings)
{
	const struct rscope_snapshot *snapshot = &session->source->snapshot;
	struct rscope_error error;
	int status, reported;

	if (rscope_source_finish(session->source, &error)) {
		session_close(session);
		return complain(&error, EXIT_REFUSED);
	}
	session_show_warnings(session);
	session_note_history(session, settings);
	status = packets_collect(session, settings, &error) ? complain(&error, EXIT_REFUSED) : 0;
	reported = print_report(snapshot, settings);
	status = write_page_file(settings, snapshot, &session->history) ?: status;
	session_close(session);
	return status ?: reported;
}
