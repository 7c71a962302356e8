// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * A run of the agent is on one host. Names do not settle which: images are cloned, a container's
 * name changes, and older lines have none. So runs are matched by GID first.
 */
#include "source/recording/hosts.h"

#include <errno.h>
#include <string.h>

#include "format/json/read.h"

struct run {
	struct rscope_line oldest;
	struct rscope_line newest;
	struct rscope_addr gid;
	size_t host;
};

static struct rscope_key key_of(const struct rscope_line *line)
{
	return (struct rscope_key){ .id = line->run };
}

static bool has_gid(const struct rscope_addr *gid)
{
	return !rscope_addr_is_unspecified(gid);
}

static int find_runs(const rscope_line_list *lines, struct rscope_hash *runs)
{
	rscope_list_for_each(line, lines) {
		struct rscope_key key = key_of(line);
		struct run *run = rscope_hash_find_or_add(runs, &key);
		bool is_newest;

		if (!run)
			return -ENOMEM;
		is_newest =
			line->ended || (!run->newest.ended && line->time_ns >= run->newest.time_ns);
		if (!run->oldest.run || line->time_ns < run->oldest.time_ns)
			run->oldest = *line;
		if (is_newest)
			run->newest = *line;
		if (has_gid(&line->gid) && (is_newest || !has_gid(&run->gid)))
			run->gid = line->gid;
	}
	return 0;
}

/* How good the reason is to put a run with a host's earlier ones; 0 if there is none. */
static int likeness(const struct rscope_host_lines *host, const struct run *run)
{
	const struct rscope_line *last = &host->newest, *next = &run->oldest;
	bool at_once = next->start_ns < last->time_ns, same_file = last->part == next->part;
	bool named = *last->host && *next->host;
	bool same_name = named ? last->host == next->host : last->name == next->name;

	if (!last->live || !next->live)
		return last->live == next->live || same_file;
	if (has_gid(&last->gid) && has_gid(&run->gid)) {
		if (rscope_addr_equal(&last->gid, &run->gid))
			return named && !same_name && at_once ? 0 : 4 + same_name;
		/* A NIC was changed. */
		return named && same_name && same_file && !at_once;
	}
	/* In one agent's own file, a clock may have been set back. */
	if (same_name && (same_file || !at_once))
		return 2 + same_file;
	return !named && same_file && !at_once;
}

static int place(rscope_host_lines_list *hosts, struct run *run, const char *path)
{
	struct rscope_host_lines *host = NULL;
	struct rscope_addr gid;
	int best = 0;

	rscope_list_for_each(each, hosts) {
		if (likeness(each, run) > best) {
			best = likeness(each, run);
			host = each;
		}
	}
	if (!host) {
		if (hosts->count == RSCOPE_MAX_RECORDED_HOSTS)
			return -E2BIG;
		host = rscope_list_add(hosts);
		if (!host)
			return -ENOMEM;
		host->start_ns = run->oldest.start_ns;
		snprintf(host->about.file, sizeof(host->about.file), "%s", path);
		rscope_defuse(host->about.file);
	}
	gid = has_gid(&run->gid) ? run->gid : host->newest.gid;
	host->newest = run->newest;
	host->newest.gid = gid;
	if (!run->newest.ended)
		host->about.breaks_ns[host->breaks++ % RSCOPE_KEPT_BREAKS] = run->newest.time_ns;
	run->host = host - hosts->items;
	return 0;
}

static int by_start(const void *left, const void *right)
{
	const struct run *a = *(struct run *const *)left, *b = *(struct run *const *)right;

	return rscope_compare(a->oldest.start_ns, b->oldest.start_ns)
		       ?: rscope_compare(a->oldest.run, b->oldest.run);
}

static int place_runs(const struct rscope_recording_parts *parts, struct rscope_hash *runs,
		      rscope_host_lines_list *hosts)
{
	struct run **order = calloc(runs->count + 1, sizeof(struct run *)), *run;
	size_t count = 0;
	int err = 0;

	if (!order)
		return -ENOMEM;
	rscope_hash_for_each(run, runs)
		order[count++] = run;
	qsort(order, count, sizeof(struct run *), by_start);
	for (size_t i = 0; i < count && !err; i++)
		err = place(hosts, order[i], parts->files.items[order[i]->oldest.part].path);
	free(order);
	return err;
}

enum naming {
	BY_NAME,
	WITH_FILE,
	WITH_GID,
	WITH_NUMBER,
};

static const char *name_of(const struct rscope_host_lines *host, enum naming naming, size_t number)
{
	const char *name = host->newest.host, *file = basename(host->about.file);
	struct rscope_text mark, text;

	if (naming == BY_NAME && *name)
		return name;
	if (naming == WITH_GID && has_gid(&host->newest.gid))
		mark = rscope_addr_text(&host->newest.gid);
	else if (naming == WITH_NUMBER)
		snprintf(mark.s, sizeof(mark.s), "#%zu", number);
	else
		snprintf(mark.s, sizeof(mark.s), "%.63s", file);
	snprintf(text.s, sizeof(text.s), "%.22s%s%.39s%s", name, *name ? "(" : "", mark.s,
		 *name ? ")" : "");
	return rscope_lasting_text(text.s);
}

static int by_name(const void *left, const void *right)
{
	const struct rscope_host_lines *a = left, *b = right;

	return strverscmp(a->about.name, b->about.name) ?: strcmp(a->about.file, b->about.file) ?:
	       rscope_compare(a->start_ns, b->start_ns);
}

/* Namesakes get more and more of a mark, until they differ. */
static void name_hosts(rscope_host_lines_list *hosts)
{
	/* One host's report is the same however its files are cut and named. */
	rscope_list_for_each(host, hosts)
		host->about.name = name_of(
			host, hosts->count > 1 || *host->newest.host ? BY_NAME : WITH_GID, 0);
	for (enum naming naming = WITH_FILE; naming <= WITH_NUMBER; naming++) {
		const char *previous = NULL;

		rscope_list_sort(hosts, by_name);
		for (size_t i = 0; i < hosts->count; i++) {
			const char *name = hosts->items[i].about.name;

			if (name == previous ||
			    (i + 1 < hosts->count && name == hosts->items[i + 1].about.name))
				hosts->items[i].about.name =
					name_of(&hosts->items[i], naming, i + 1);
			previous = name;
		}
	}
}

int rscope_tell_hosts_apart(struct rscope_recording_parts *parts, rscope_host_lines_list *hosts,
			    struct rscope_error *error)
{
	struct rscope_hash runs;
	int err;

	rscope_hash_init(&runs, sizeof(struct run));
	err = find_runs(&parts->lines, &runs) ?: place_runs(parts, &runs, hosts);
	for (size_t i = 0; i < parts->lines.count && !err; i++) {
		struct rscope_key key = key_of(&parts->lines.items[i]);
		const struct run *run = rscope_hash_find(&runs, &key);
		struct rscope_line *line = rscope_list_add(&hosts->items[run->host].lines);

		if (line)
			*line = parts->lines.items[i];
		else
			err = -ENOMEM;
	}
	rscope_hash_clear(&runs);
	if (err == -E2BIG)
		return rscope_fail(
			error, E2BIG,
			"the recordings are of more than %d hosts; read those of one job or one rack",
			RSCOPE_MAX_RECORDED_HOSTS);
	if (err)
		return rscope_out_of_memory(error);
	parts->lines.count = 0;
	name_hosts(hosts);
	return 0;
}

void rscope_free_host_lines(rscope_host_lines_list *hosts)
{
	rscope_list_for_each(host, hosts)
		free(host->lines.items);
	free(hosts->items);
}
