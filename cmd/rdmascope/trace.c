// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* 'rdmascope trace': runs a program with the tracing library preloaded, and reads its sheets. */
#include "proto/trace.h"

#include <fcntl.h>
#include <poll.h>

#include "common/page_file.h"
#include "common/session.h"
#include "findings/diagnosis.h"
#include "findings/episodes.h"
#include "host/owners/census.h"
#include "host/work/traces.h"
#include "model/finding.h"
#include "run/launch.h"
#include "trace/program.h"
#include "util/clock.h"
#include "util/descriptor.h"

/* Findings are said as they begin. None is said to have ended only because it gave no new sign. */
#define NO_TIMEOUT UINT64_MAX

struct trace {
	const struct settings *settings;
	struct program program;
	struct rscope_traces *traces;
	struct rscope_snapshot snapshot;
	struct rscope_episodes episodes;
	struct rscope_history history; /* for a page */
	const char *obstacle;	       /* to tracing the program itself, or NULL */
	bool has_told_gap;
	bool has_told_wait;
};

static void announce(const struct rscope_finding *finding, const char *news, uint64_t ns,
		     void *context)
{
	/* The rest can wait for the report. */
	if (finding->severity > RSCOPE_INFO || !strcmp(finding->id, "qp-stalled"))
		tell_finding(context, finding, news, ns);
}

static int refresh(struct trace *trace)
{
	struct rscope_snapshot *snapshot = &trace->snapshot;
	struct rscope_host *host = &snapshot->host;
	int err;

	snapshot->now_ns = rscope_clock(CLOCK_MONOTONIC);
	host->qps.count = host->failed_verbs.count = host->failed_connects.count = 0;
	err = rscope_traces_refresh(trace->traces, snapshot) ?: rscope_list_processes(host);
	if (!err && trace->settings->html_path)
		rscope_history_take(&trace->history, "", snapshot, true);
	return err;
}

/* Running out of memory must not end the job, so that only skips an update. */
static void say_news(struct trace *trace)
{
	const struct rscope_host *host = &trace->snapshot.host;

	if (!refresh(trace) && !rscope_diagnose(&trace->snapshot))
		rscope_follow_findings(&trace->episodes, &trace->snapshot);
	if (*host->work_missing && !trace->has_told_gap)
		tell("warning: %s", host->work_missing);
	trace->has_told_gap |= *host->work_missing;
	if (trace->program.has_ended && !trace->has_told_wait)
		tell("%s has ended; waiting for the processes that it left, or for Ctrl-C",
		     trace->settings->program[0]);
	trace->has_told_wait = trace->program.has_ended;
}

/* A job that was cut short may leave anything behind, so then only traced processes are awaited. */
static bool is_over(struct trace *trace)
{
	const struct program *program = &trace->program;

	if (!program->has_ended)
		return false;
	if (!program->has_descendants || program->is_given_up)
		return true;
	return (program->was_interrupted || WIFSIGNALED(program->status)) && !refresh(trace) &&
	       !rscope_traces_census(trace->traces).running;
}

static void follow(struct trace *trace)
{
	struct pollfd waits[] = { { trace->program.signal_fd, POLLIN, 0 },
				  { rscope_traces_fd(trace->traces), POLLIN, 0 } };
	uint64_t due_ns = rscope_clock(CLOCK_MONOTONIC) + trace->settings->interval_ns;

	do {
		struct timespec left =
			rscope_timespec(rscope_elapsed(rscope_clock(CLOCK_MONOTONIC), due_ns));

		ppoll(waits, RSCOPE_ARRAY_SIZE(waits), &left, NULL);
		/* First, since /proc forgets a process once it is reaped. */
		rscope_traces_greet(trace->traces);
		attend_to_program(&trace->program);
		if (rscope_clock(CLOCK_MONOTONIC) >= due_ns && trace->program.has_descendants) {
			say_news(trace);
			due_ns = rscope_clock(CLOCK_MONOTONIC) + trace->settings->interval_ns;
		}
	} while (!is_over(trace));
}

static void explain_blindness(struct trace *trace)
{
	struct rscope_trace_census census = rscope_traces_census(trace->traces);
	struct rscope_snapshot *snapshot = &trace->snapshot;
	struct rscope_host *host = &snapshot->host;

	if (!*host->work_missing && !host->qps.count) {
		if (trace->obstacle)
			snprintf(host->work_missing, sizeof(host->work_missing), "%.32s %s",
				 snapshot->source, trace->obstacle);
		else
			snprintf(
				host->work_missing, sizeof(host->work_missing), "%s",
				census.processes
					? "no QP was made through libibverbs; if the program sent over RDMA, it used DevX or its own copy of that library, and otherwise it failed early or fell back to TCP"
					: "no QP was seen, and no process opened an RDMA device; the program may have used TCP. Where a launcher such as mpirun, srun, ssh, sudo or docker starts it, put 'rdmascope trace' after the launcher");
	}
	host->omitted_qps = census.unlisted_qps;
	if (census.running)
		rscope_snapshot_warn(snapshot, "%s still running",
				     census.running > 1 ? "some traced processes are"
							: "a traced process is");
}

/* JSON on standard error has them all itself, and is not to be mixed with more text than need be.
 */
static void tell_warnings(struct trace *trace)
{
	const struct settings *settings = trace->settings;
	struct rscope_snapshot *snapshot = &trace->snapshot;

	rscope_list_for_each(warning, &snapshot->warnings)
		if (settings->output_path || !settings->json)
			tell("warning: %s", warning->text);
	if (!*snapshot->host.work_missing)
		return;
	rscope_snapshot_warn(snapshot, "%s", snapshot->host.work_missing);
	/* A report for a person has it only in the place of an all-clear. */
	if (!trace->has_told_gap &&
	    (settings->output_path ||
	     (!settings->json && snapshot->findings.count && snapshot->host.qps.count)))
		tell("warning: %s", snapshot->host.work_missing);
}

/* In one piece and under a lock, since every rank of a job may be writing to the same place. */
static int deliver(int fd, const char *text, size_t size)
{
	struct flock whole = { .l_type = F_WRLCK };
	ssize_t written = 0;

	TEMP_FAILURE_RETRY(fcntl(fd, F_SETLKW, &whole));
	for (; size && written >= 0; text += written, size -= written) {
		poll(&(struct pollfd){ fd, POLLOUT, 0 }, 1, -1);
		written = write(fd, text, size);
		if (written < 0 && (errno == EAGAIN || errno == EINTR))
			written = 0;
		else if (written < 0)
			return -errno;
	}
	whole.l_type = F_UNLCK;
	fcntl(fd, F_SETLK, &whole);
	return 0;
}

static int report(struct trace *trace, int fd)
{
	const struct settings *settings = trace->settings;
	struct rscope_snapshot *snapshot = &trace->snapshot;
	char *text = NULL;
	size_t size = 0;
	FILE *out;
	int err;

	snapshot->ended = true;
	if (refresh(trace) || rscope_diagnose(snapshot))
		return -ENOMEM;
	explain_blindness(trace);
	tell_warnings(trace);
	out = open_memstream(&text, &size);
	if (!out)
		return -ENOMEM;
	err = settings->json ? rscope_write_json(out, snapshot, true)
			     : rscope_write_report(out, snapshot, settings->everything);
	if (fclose(out))
		err = -ENOMEM;
	err = err ?: deliver(fd, text, size);
	free(text);
	return err;
}

static void begin_snapshot(struct rscope_snapshot *snapshot, const char *program)
{
	snprintf(snapshot->source, sizeof(snapshot->source), "%s", basename(program));
	rscope_defuse(snapshot->source);
	snapshot->live = snapshot->counters_only = snapshot->host.present = true;
	snapshot->progress = -1;
	snapshot->start_ns = rscope_clock(CLOCK_MONOTONIC);
	snapshot->wall_offset_ns = (int64_t)(rscope_clock(CLOCK_REALTIME) - snapshot->start_ns);
	snprintf(snapshot->host.llc_missing, sizeof(snapshot->host.llc_missing),
		 "not counted by this command");
}

/* Returns 0 if the program ran and its report is written, and otherwise an exit status. */
static int trace_into(struct trace *trace, int fd)
{
	const struct settings *settings = trace->settings;
	struct rscope_error error;
	struct rscope_text entry;
	int err, status;

	if (check_page_file(settings, &error) ||
	    rscope_traces_open_for_job(&trace->traces, &entry, &error) ||
	    preload_library(RSCOPE_TRACE_FILE, &error) ||
	    append_to_variable(RSCOPE_TRACERS_VARIABLE, "", entry.s, &error))
		return complain(&error, EXIT_REFUSED);
	begin_snapshot(&trace->snapshot, settings->program[0]);
	trace->obstacle = why_untraceable(settings->program[0]);
	if (trace->obstacle)
		tell("warning: %s %s", trace->snapshot.source, trace->obstacle);
	trace->has_told_gap = trace->obstacle;
	err = start_program(&trace->program, settings->program);
	if (err)
		return err;
	allow_more_files();
	follow(trace);
	err = report(trace, fd);
	status = write_page_file(settings, &trace->snapshot, &trace->history);
	if (err && err != -EPIPE) {
		tell("cannot write the report to %s: %s; give --output a file that has room",
		     settings->output_path ?: "standard error", strerror(-err));
		status = EXIT_REFUSED;
	}
	return trace->program.status ? 0 : status;
}

static int run_trace(struct settings *settings)
{
	struct trace trace = { .settings = settings, .program.signal_fd = -1 };
	int status, fd = STDERR_FILENO;

	if (!settings->program[0]) {
		tell("'trace' needs a program; see 'rdmascope trace --help'");
		return EXIT_USAGE;
	}
	if (settings->output_path)
		fd = strcmp(settings->output_path, "-") != 0
			     ? open(settings->output_path,
				    O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)
			     : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	if (fd < 0) {
		tell("cannot open %s: %m; give another --output", settings->output_path);
		return EXIT_REFUSED;
	}
	rscope_episodes_init(&trace.episodes);
	trace.episodes.timeout_ns = NO_TIMEOUT;
	trace.episodes.announce = announce;
	trace.episodes.context = &trace.snapshot;
	status = trace_into(&trace, fd);
	rscope_traces_close(trace.traces);
	rscope_episodes_free(&trace.episodes);
	rscope_history_free(&trace.history);
	rscope_snapshot_free(&trace.snapshot);
	rscope_close_if_open(&trace.program.signal_fd);
	if (settings->output_path)
		close(fd);
	return status ?: end_like(&trace.program);
}

const struct command trace_command = {
	.name = "trace",
	.synopsis = "[--json] [--output FILE] -- PROGRAM [ARGUMENT...]",
	.summary =
		"Run a verbs program, and report each QP's work, stalls and errors. Needs no root.",
	.examples = "  rdmascope trace -- ib_write_bw 192.0.2.7\n"
		    "  mpirun -n 16 rdmascope trace --json --output job.jsonl -- ./train\n",
	.options = FOR_TRACE | FOR_JSON,
	.interval_ns = RSCOPE_SECOND,
	.run = run_trace,
};
