// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "targets.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "../common/session.h"
#include "options/values.h"
#include "util/clock.h"

#define MOST_TARGETS 4096
#define LONGEST_LINE 1024
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define SPACE " \t\r\n"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.:-_%"

/* Traced programs offer their figures to a new reader within this. */
#define LISTENING_NS (1500 * RSCOPE_MS)

/* QPs that differ only in their source ports are probed together. */
static bool are_alike(const struct rscope_likeness *a, const struct rscope_likeness *b)
{
	return rscope_addr_equal(&a->peer, &b->peer) && !strcmp(a->device, b->device) &&
	       a->gid_index == b->gid_index && a->traffic_class == b->traffic_class &&
	       a->mtu == b->mtu;
}

static int add_target(target_list *targets, const char *name, const struct rscope_likeness *like,
		      struct rscope_error *error)
{
	struct rscope_target *target;

	if (!*name || strlen(name) >= sizeof(target->name) || name[strspn(name, NAME_LETTERS)])
		return rscope_fail(
			error, EINVAL,
			"'%.64s' is no host's name or address; for a Slurm list, use 'scontrol show hostnames'",
			name);
	rscope_list_for_each(known, targets)
		if (!strcmp(known->name, name) && are_alike(&known->like, like))
			return 0;
	if (targets->count == MOST_TARGETS)
		return rscope_fail(error, EINVAL, "that is over %d hosts; probe them in parts",
				   MOST_TARGETS);
	target = rscope_list_add(targets);
	if (!target)
		return rscope_out_of_memory(error);
	snprintf(target->name, sizeof(target->name), "%s", name);
	target->like = *like;
	return 0;
}

/* As in MPI's host files, a host may have "slots=8" or ":8" after it. */
static int add_line(target_list *targets, char *line, const struct rscope_likeness *like,
		    struct rscope_error *error)
{
	char *rest = NULL;
	int err = 0;

	*strchrnul(line, '#') = '\0';
	for (char *word = strtok_r(line, SPACE ",;\"", &rest); word && !err;
	     word = strtok_r(NULL, SPACE ",;\"", &rest)) {
		char *colon = strchr(word, ':');

		if (colon && colon == strrchr(word, ':'))
			*colon = '\0';
		if (!strchr(word, '='))
			err = add_target(targets, word, like, error);
	}
	return err;
}

static int read_host_file(const char *path, target_list *targets,
			  const struct rscope_likeness *like, struct rscope_error *error)
{
	FILE *file = strcmp(path, "-") ? fopen(path, "re") : stdin;
	size_t before = targets->count;
	char line[LONGEST_LINE];
	struct rscope_error why;
	int err = 0, number = 0;

	if (!file)
		return rscope_fail(
			error, errno,
			"cannot open %s: %m; --hosts wants a file with a host on each line", path);
	while (!err && fgets(line, sizeof(line), file)) {
		bool has_mark =
			!number++ && !strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK));

		if ((!strchr(line, '\n') && !feof(file)) || number > 100 * MOST_TARGETS)
			err = rscope_fail(
				&why, EINVAL,
				"this is too long, or is not plain text; save the file as UTF-8, with a host on each line");
		else
			err = add_line(targets, line + (has_mark ? strlen(BYTE_ORDER_MARK) : 0),
				       like, &why);
	}
	if (err)
		rscope_fail(error, -err, "%s, line %d: %s", path, number, why.text);
	else if (ferror(file))
		err = rscope_fail(error, errno, "cannot read %s: %m; --hosts wants a file", path);
	else if (targets->count == before && !before)
		err = rscope_fail(error, EINVAL, "%s names no host; put one on each line", path);
	if (file != stdin)
		fclose(file);
	return err;
}

struct wanted_qps {
	char device[RSCOPE_DEVICE_NAME]; /* empty for any */
	bool by_qpn;
	uint64_t number;
};

static bool parse_like(const char *text, struct wanted_qps *wanted)
{
	const char *colon = strrchr(text, ':');

	*wanted = (struct wanted_qps){ .by_qpn = colon };
	if (colon && strncasecmp(text, "qp:", strlen("qp:")) != 0)
		snprintf(wanted->device, sizeof(wanted->device), "%.*s", (int)(colon - text), text);
	return parse_number(colon ? colon + 1 : text, 1, UINT32_MAX, &wanted->number);
}

static bool is_wanted(const struct wanted_qps *wanted, const struct rscope_local_qp *qp)
{
	return (wanted->by_qpn ? qp->qpn : qp->owner.pid) == wanted->number &&
	       (!*wanted->device || !strcmp(wanted->device, qp->device));
}

static int add_qp(target_list *jobs, const struct rscope_local_qp *qp, struct rscope_error *error)
{
	struct rscope_likeness like = { .peer = qp->peer.address,
					.source = qp->path.source,
					.has_gid_index = qp->path.has_grh,
					.has_class = qp->path.has_grh,
					.gid_index = qp->path.gid_index,
					.traffic_class = qp->path.traffic_class,
					.mtu = qp->path.mtu };
	int err;

	memcpy(like.device, qp->device, sizeof(like.device));
	err = add_target(jobs, rscope_addr_text(&like.peer).s, &like, error);
	rscope_list_for_each(job, jobs)
		if (are_alike(&job->like, &like) && qp->path.source_port &&
		    job->like.ports.count < RSCOPE_MOST_CASES)
			job->like.ports.values[job->like.ports.count++] = qp->path.source_port;
	return err;
}

/* @found counts those that are wanted, whether or not their paths are known. */
static int add_qps(target_list *jobs, const struct rscope_host *host,
		   const struct wanted_qps *wanted, size_t *found, struct rscope_error *error)
{
	int err = 0;

	*found = 0;
	rscope_list_for_each(qp, &host->qps) {
		if (err || !is_wanted(wanted, qp))
			continue;
		++*found;
		if (rscope_peer_is_known(&qp->peer) && (qp->path.known || qp->kernel_traced))
			err = add_qp(jobs, qp, error);
	}
	return err;
}

static int study_job(struct settings *settings, target_list *jobs, struct rscope_error *error)
{
	const char *like = settings->probe.like;
	struct wanted_qps wanted;
	struct session session;
	sigset_t signals;
	size_t found = 0;
	int err;

	if (!parse_like(like, &wanted))
		return rscope_fail(error, EINVAL, "--like wants a PID, qp:N or DEVICE:N, not '%s'",
				   like);
	settings->source.no_hooks = true;
	sigprocmask(SIG_SETMASK, NULL, &signals);
	err = session_open_best(&session, settings, error);
	if (err)
		return err == -EINVAL ? -EIO : err;
	for (int look = 0;
	     look < 2 && !err && !jobs->count && session_tick(&session, look * LISTENING_NS);
	     look++)
		err = rscope_source_refresh(session.source, error)
			      ?: add_qps(jobs, &session.source->snapshot.host, &wanted, &found,
					 error);
	session_close(&session);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	if (!err && !found)
		return rscope_fail(
			error, ENOENT,
			"no QP here fits --like %s; 'rdmascope top' lists them. For a job that has gone, give --source-port, --tclass and --mtu",
			like);
	if (!err && !jobs->count)
		return rscope_fail(
			error, EPERM,
			"the peer and path of --like %s are not known: its QPs are not connected, or it takes root or the agent's group to see them",
			like);
	return err;
}

static void apply_options(const struct probe_settings *probe, struct rscope_likeness *like)
{
	const struct rscope_likeness *given = &probe->given;

	if (probe->device)
		snprintf(like->device, sizeof(like->device), "%s", probe->device);
	like->mtu = given->mtu ?: like->mtu;
	like->traffic_class = given->has_class ? given->traffic_class : like->traffic_class;
	like->gid_index = given->has_gid_index ? given->gid_index : like->gid_index;
	like->has_class |= given->has_class;
	like->has_gid_index |= given->has_gid_index;
	for (int i = 0; i < given->ports.count && like->ports.count < RSCOPE_MOST_CASES; i++)
		like->ports.values[like->ports.count++] = given->ports.values[i];
}

/* A host that is none of the job's peers, or is given by another name, gets the first QP's
 * settings. */
static int make_like_job(target_list *targets, const target_list *jobs, struct rscope_error *error)
{
	if (targets->count && jobs->count) {
		rscope_list_for_each(target, targets) {
			target->like = jobs->items->like;
			target->like.peer = (struct rscope_addr){ 0 };
			rscope_list_for_each(job, jobs)
				if (!strcmp(job->name, target->name))
					target->like = job->like;
		}
		return 0;
	}
	rscope_list_for_each(job, jobs) {
		int err;

		if (rscope_addr_is_lid(&job->like.peer) ||
		    rscope_addr_is_link_local(&job->like.peer))
			return rscope_fail(
				error, EINVAL,
				"the job's peer is %s, which cannot be dialled; give that host's name too",
				job->name);
		err = add_target(targets, job->name, &job->like, error);
		if (err)
			return err;
	}
	return 0;
}

int list_targets(struct settings *settings, target_list *targets, struct rscope_error *error)
{
	static const struct rscope_likeness anything;
	const struct probe_settings *probe = &settings->probe;
	target_list jobs = { 0 };
	int err = 0;

	for (size_t i = 0; i < probe->hosts.count && !err; i++)
		err = add_target(targets, probe->hosts.items[i], &anything, error);
	if (!err && probe->host_file)
		err = read_host_file(probe->host_file, targets, &anything, error);
	if (!err && probe->like)
		err = study_job(settings, &jobs, error) ?: make_like_job(targets, &jobs, error);
	free(jobs.items);
	rscope_list_for_each(target, targets)
		apply_options(probe, &target->like);
	if (!err && !targets->count)
		return rscope_fail(
			error, EINVAL,
			"nobody to probe; give a host's address, --hosts FILE or --like PID, or --listen on the other host");
	return err;
}
