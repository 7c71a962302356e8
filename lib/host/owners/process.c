// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/owners/process.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "host/owners/pods.h"
#include "util/text.h"

#define STAT_START_FIELD 22
#define PATH_BYTES 4096

static bool read_proc(uint32_t thread, const char *name, char *text, size_t size)
{
	char path[64];
	size_t length;
	FILE *file;

	snprintf(path, sizeof(path), "/proc/%u/%s", thread, name);
	file = fopen(path, "re");
	if (!file)
		return false;
	length = fread(text, 1, size - 1, file);
	fclose(file);
	text[length] = '\0';
	return length;
}

uint64_t rscope_thread_start(uint32_t thread)
{
	const char *field;
	char stat[1024];

	if (!read_proc(thread, "stat", stat, sizeof(stat)))
		return 0;
	/* The second field is the command, which may hold spaces and brackets of its own. */
	field = strrchr(stat, ')');
	for (int number = 2; field && number < STAT_START_FIELD; number++)
		field = strchr(field + 1, ' ');
	return field ? strtoull(field, NULL, 10) ?: 1 : 0;
}

static const char *past(const char *text, const char *marker)
{
	const char *found = text ? strstr(text, marker) : NULL;

	return found ? found + strlen(marker) : NULL;
}

/* .../slurm/uid_1000/job_4711/step_0 in version 1; .../slurmstepd.scope/job_4711/... in 2. */
static bool find_job(const char *path, struct rscope_owner *owner)
{
	const char *job = past(past(path, "slurm"), "/job_");
	size_t length = job ? strspn(job, "0123456789") : 0;

	if (!length || length >= sizeof(owner->job) || (job[length] && job[length] != '/'))
		return false;
	snprintf(owner->job, sizeof(owner->job), "%.*s", (int)length, job);
	return true;
}

/* kubepods/burstable/podUID, or from systemd kubepods-burstable-podUID.slice with '_' for '-'. */
static bool find_pod(const char *path, struct rscope_owner *owner)
{
	enum {
		UUID_LENGTH = 36,
		STATIC_POD_LENGTH = 32
	};

	/* From a pod's own cgroup namespace, the path to another is /../../podUID. */
	const char *below = past(path, "kubepods") ?: past(path, "/../");

	for (const char *uid = past(below, "pod"); uid; uid = past(uid, "pod")) {
		size_t length = strspn(uid, "0123456789abcdef-_");
		char before = *(uid - strlen("/pod"));

		/* Podman's libpod-ID is no pod of the kubelet's. */
		if ((length != UUID_LENGTH && length != STATIC_POD_LENGTH) ||
		    (before != '/' && before != '-'))
			continue;
		for (size_t i = 0; i < length; i++)
			owner->pod[i] = uid[i] == '_' ? '-' : uid[i];
		owner->pod[length] = '\0';
		return true;
	}
	return false;
}

void rscope_parse_cgroups(const char *text, struct rscope_owner *owner)
{
	enum {
		NONE,
		ROOT,
		CONTROLLER,
		UNIFIED,
		NAMES_WORK
	} best = NONE, rank;

	*owner->cgroup = *owner->job = *owner->pod = '\0';
	for (size_t length; *text; text += length + !!text[length]) {
		char line[PATH_BYTES];
		const char *path;
		bool job, pod;

		length = strcspn(text, "\n");
		snprintf(line, sizeof(line), "%.*s", (int)length, text);
		path = past(past(line, ":"), ":");
		if (!path)
			continue;
		job = find_job(path, owner);
		pod = find_pod(path, owner);
		if (job || pod)
			rank = NAMES_WORK;
		else if (!strcmp(path, "/"))
			rank = ROOT;
		else
			rank = strncmp(line, "0::", 3) ? CONTROLLER : UNIFIED;
		if (rank > best) {
			best = rank;
			snprintf(owner->cgroup, sizeof(owner->cgroup), "%.255s", path);
		}
	}
	rscope_defuse(owner->cgroup);
	rscope_name_pod(owner);
}

void rscope_describe_process(uint32_t thread, struct rscope_owner *owner)
{
	char text[4 * PATH_BYTES];
	const char *leader;

	*owner = (struct rscope_owner){ .pid = thread, .command = "?" };
	if (!read_proc(thread, "status", text, sizeof(text)))
		return;
	leader = past(text, "\nTgid:");
	if (leader)
		owner->pid = strtoul(leader, NULL, 10);
	if (read_proc(owner->pid, "comm", text, sizeof(text)) && *text != '\n') {
		snprintf(owner->command, sizeof(owner->command), "%.*s", (int)strlen(text) - 1,
			 text);
		rscope_defuse(owner->command);
	}
	if (read_proc(owner->pid, "cgroup", text, sizeof(text)))
		rscope_parse_cgroups(text, owner);
}
