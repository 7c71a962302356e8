// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/points/layout.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "source/points/samples.h"

/* Past this, one line does not describe a clock, and packets could be matched wrongly. */
#define MOST_CLOCK_ERROR_NS (RSCOPE_SECOND / 2)
#define MOST_SPREAD_NS (10 * RSCOPE_SECOND)

enum relation {
	UNRELATED,
	OVERLAPPING, /* parts of one capture that have some frames in common */
	RIVALS,	     /* they saw the same packets at different points */
};

struct inquiry {
	struct rscope_layout *layout;
	struct rscope_sampled_file *files;
	size_t count;
	uint8_t *relations;
	rscope_anchors anchors;
	struct rscope_snapshot *notes;
};

#define for_each_file(file, inquiry)                                 \
	for (struct rscope_sampled_file * (file) = (inquiry)->files; \
	     (file) < (inquiry)->files + (inquiry)->count; (file)++)

static uint8_t *relation_of(const struct inquiry *inquiry, const struct rscope_sampled_file *a,
			    const struct rscope_sampled_file *b)
{
	return &inquiry->relations[(size_t)(a - inquiry->files) * inquiry->count +
				   (size_t)(b - inquiry->files)];
}

/* The length of the path without the number that tcpdump -C or dumpcap -b gives to each part. */
static size_t stem_length(const char *path)
{
	const char *name = strrchr(path, '/') ?: path;

	for (const char *at = name; *at; at++) {
		if (!fnmatch("_[0-9][0-9][0-9][0-9][0-9]_[12][0-9][0-9][0-9][01][0-9][0-3][0-9]*",
			     at, 0))
			return (size_t)(at - path);
		if (!strncmp(at, ".pcap", strlen(".pcap")) &&
		    !fnmatch("[0-9]*", at + strlen(".pcap"), 0))
			return (size_t)(at - path) + strlen(".pcap");
	}
	return strlen(path);
}

static bool is_one_series(const char *const *paths, size_t count)
{
	size_t length = stem_length(paths[0]);

	for (size_t i = 1; i < count; i++)
		if (stem_length(paths[i]) != length || strncmp(paths[0], paths[i], length) != 0 ||
		    !strcmp(paths[0], paths[i]))
			return false;
	return true;
}

static int by_path(const void *left, const void *right)
{
	return strverscmp(((const struct rscope_sampled_file *)left)->path,
			  ((const struct rscope_sampled_file *)right)->path);
}

static size_t samples_within(const struct rscope_sampled_file *file,
			     const struct rscope_sampled_file *span)
{
	size_t count = 0;

	rscope_list_for_each(sample, &file->samples)
		count += !sample->repeated && sample->ns > span->first_ns &&
			 sample->ns < span->last_ns;
	return count;
}

/* One capture gives a frame the same time in both parts, and neither part lacks any. */
static enum relation judge(const rscope_anchors *anchors, const struct rscope_sampled_file *a,
			   const struct rscope_sampled_file *b)
{
	bool complete = !a->thinned && !b->thinned;

	if (!anchors->count)
		return UNRELATED;
	rscope_list_for_each(anchor, anchors)
		if (anchor->ahead_ns)
			return RIVALS;
	return complete && rscope_max(samples_within(a, b), samples_within(b, a)) > anchors->count
		       ? RIVALS
		       : OVERLAPPING;
}

/* Returns the closest relation that any two files have, or -ENOMEM. */
static int relate(struct inquiry *inquiry)
{
	int closest = UNRELATED;

	for_each_file(a, inquiry)
	{
		for (struct rscope_sampled_file *b = inquiry->files; b < a; b++) {
			enum relation relation;

			inquiry->anchors.count = 0;
			if (rscope_find_anchors(a, b, &inquiry->anchors))
				return -ENOMEM;
			relation = judge(&inquiry->anchors, a, b);
			*relation_of(inquiry, a, b) = *relation_of(inquiry, b, a) = relation;
			a->shares |= relation == RIVALS;
			b->shares |= relation == RIVALS;
			closest = (int)rscope_max(closest, relation);
		}
	}
	return closest;
}

static bool have_hosts_in_common(const struct rscope_sampled_file *a,
				 const struct rscope_sampled_file *b)
{
	for (size_t i = 0; i < a->host_pair_count; i++)
		for (size_t j = 0; j < b->host_pair_count; j++)
			if (a->host_pairs[i] == b->host_pairs[j])
				return true;
	return false;
}

/* How far the file is from following on from the point's files, or UINT64_MAX if it cannot. */
static uint64_t distance(const struct inquiry *inquiry, const struct rscope_sampled_file *file,
			 int point)
{
	size_t stem = strcspn(strrchr(file->path, '/') ?: file->path, "0123456789") +
		      (size_t)((strrchr(file->path, '/') ?: file->path) - file->path);
	uint64_t least = UINT64_MAX;

	for_each_file(member, inquiry)
	{
		uint64_t gap = rscope_max(rscope_elapsed(member->last_ns, file->first_ns),
					  rscope_elapsed(file->last_ns, member->first_ns));

		if (member->point != point)
			continue;
		if (*relation_of(inquiry, file, member) == RIVALS)
			return UINT64_MAX;
		/* Where the clocks nearly agree, only the names tell whose next part it is. */
		if (strncmp(file->path, member->path, stem) != 0)
			gap += RSCOPE_SECOND;
		if (*relation_of(inquiry, file, member) == OVERLAPPING)
			least = 0;
		else if (!file->shares || have_hosts_in_common(file, member))
			least = rscope_min(least, gap);
	}
	return least;
}

static int join(struct rscope_layout *layout, struct rscope_sampled_file *file, size_t point)
{
	const char **path;

	if (point == RSCOPE_MAX_POINTS)
		return -E2BIG;
	path = rscope_list_add(&layout->sites[point].paths);
	if (!path)
		return -ENOMEM;
	*path = file->path;
	file->point = (int)point;
	layout->count = rscope_max(layout->count, point + 1);
	return 0;
}

static int place(struct inquiry *inquiry, struct rscope_sampled_file *file)
{
	size_t nearest = inquiry->layout->count;
	uint64_t least = UINT64_MAX;

	for (size_t point = 0; point < inquiry->layout->count; point++) {
		uint64_t found = distance(inquiry, file, (int)point);

		if (found < least) {
			least = found;
			nearest = point;
		}
	}
	return join(inquiry->layout, file, nearest);
}

/* Gathers the anchors between two points, with the base's times on the report's clock. */
static int gather(struct inquiry *inquiry, size_t base, size_t point)
{
	inquiry->anchors.count = 0;
	for_each_file(a, inquiry) for_each_file(
		b, inquiry) if (a->point == (int)base && b->point == (int)point &&
				*relation_of(inquiry, a, b) == RIVALS &&
				rscope_find_anchors(a, b, &inquiry->anchors)) return -ENOMEM;
	rscope_list_for_each(anchor, &inquiry->anchors) {
		uint64_t ns = rscope_align(&inquiry->layout->sites[base].clock, anchor->ns);

		anchor->ahead_ns = (int64_t)((uint64_t)anchor->ahead_ns + anchor->ns - ns);
		anchor->ns = ns;
	}
	return 0;
}

/* Sets the clock of each point that can be reached from @root through shared packets. */
static int align_from(struct inquiry *inquiry, size_t root, struct rscope_error *error)
{
	struct rscope_site *sites = inquiry->layout->sites;
	size_t queue[RSCOPE_MAX_POINTS] = { root }, queued = 1;

	for (size_t next = 0; next < queued; next++) {
		for (size_t point = root + 1; point < inquiry->layout->count; point++) {
			struct rscope_site *site = &sites[point];

			if (site->aligned)
				continue;
			if (gather(inquiry, queue[next], point))
				return rscope_out_of_memory(error);
			if (!inquiry->anchors.count)
				continue;
			site->clock = rscope_fit_clock(&inquiry->anchors);
			if (site->clock.error_ns > MOST_CLOCK_ERROR_NS ||
			    site->clock.spread_ns > MOST_SPREAD_NS)
				return rscope_fail(
					error, EINVAL,
					"%s and %s hold the same packets, but their clocks cannot be aligned: one was stepped, or they are of different runs; read them one at a time, or cut them to one side of the step with editcap",
					sites[queue[next]].paths.items[0], site->paths.items[0]);
			site->aligned = sites[root].aligned = true;
			queue[queued++] = point;
		}
	}
	sites[root].clock.two_way = true;
	if (root && queued > 1)
		rscope_snapshot_warn(
			inquiry->notes,
			"%s shares no packet with %s, so their clocks are taken to agree",
			sites[root].paths.items[0], sites[0].paths.items[0]);
	return 0;
}

/* A capture with no RDMA in it may be the far end of a path that delivers nothing. */
static struct rscope_sampled_file *only_bare_file(const struct inquiry *inquiry)
{
	struct rscope_sampled_file *bare = NULL;

	for_each_file(file, inquiry)
	{
		if (!file->packets && bare)
			return NULL;
		if (!file->packets)
			bare = file;
	}
	return inquiry->count > 1 ? bare : NULL;
}

static int assign_points(struct inquiry *inquiry)
{
	struct rscope_sampled_file *bare = only_bare_file(inquiry);
	struct rscope_layout *layout = inquiry->layout;
	int closest = relate(inquiry), err = 0;

	if (closest < 0 || (closest == UNRELATED && !bare))
		return closest;
	for_each_file(file, inquiry) if (file->shares) err = err ?: place(inquiry, file);
	for_each_file(file, inquiry) if (!file->shares && file != bare) err =
		err ?: place(inquiry, file);
	if (err || !bare)
		return err;
	err = join(layout, bare, layout->count);
	layout->sites[layout->count - 1].bare = !err;
	return err;
}

static int inquire(struct inquiry *inquiry, struct rscope_input_control *control,
		   struct rscope_error *error)
{
	struct rscope_layout *layout = inquiry->layout;
	int err = rscope_sample_files(inquiry->files, inquiry->count, control)
			  ?: assign_points(inquiry);

	if (err == -E2BIG)
		return rscope_fail(
			error, E2BIG,
			"the files are from more than %d points; read those of one path at a time",
			RSCOPE_MAX_POINTS);
	if (err)
		return rscope_out_of_memory(error);
	for (size_t root = 0; root < layout->count && !err; root++)
		if (!layout->sites[root].aligned)
			err = align_from(inquiry, root, error);
	for_each_file(file, inquiry)
	{
		struct rscope_site *site;

		if (file->point < 0 || !file->packets)
			continue;
		site = &layout->sites[file->point];
		site->first_ns =
			rscope_earlier(site->first_ns, rscope_align(&site->clock, file->first_ns));
		site->last_ns =
			rscope_max(site->last_ns, rscope_align(&site->clock, file->last_ns));
	}
	return err;
}

int rscope_lay_out(struct rscope_layout *layout, const char *const *paths, size_t count,
		   struct rscope_input_control *control, struct rscope_snapshot *notes,
		   struct rscope_error *error)
{
	struct inquiry inquiry = { .layout = layout, .notes = notes };
	struct stat status;
	int err;

	if (count < 2 || is_one_series(paths, count))
		return 0;
	inquiry.files = calloc(count, sizeof(*inquiry.files));
	inquiry.relations = calloc(count, count);
	if (inquiry.files && inquiry.relations) {
		for (size_t i = 0; i < count; i++)
			if (!stat(paths[i], &status) && status.st_size)
				inquiry.files[inquiry.count++] =
					(struct rscope_sampled_file){ .path = paths[i],
								      .point = -1 };
		/* The order of the arguments must not matter. */
		qsort(inquiry.files, inquiry.count, sizeof(*inquiry.files), by_path);
		err = inquire(&inquiry, control, error);
		for_each_file(file, &inquiry) free(file->samples.items);
	} else {
		err = rscope_out_of_memory(error);
	}
	free(inquiry.files);
	free(inquiry.relations);
	free(inquiry.anchors.items);
	return err;
}

void rscope_layout_free(struct rscope_layout *layout)
{
	for (size_t i = 0; i < RSCOPE_MAX_POINTS; i++)
		free(layout->sites[i].paths.items);
}
