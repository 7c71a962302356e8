// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "saver.h"

#include <dirent.h>
#include <fnmatch.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "util/clock.h"

/* Names sort by the time of saving. No other file in the folder is touched. */
#define NAME_FORMAT "rdmascope-%s.%09lluZ-%s.pcapng"
#define NAME_PATTERN "rdmascope-????????T??????.?????????Z-*.pcapng*"

#define SPOOL_BYTES (48UL << 20)
#define PATIENCE_NS (2 * RSCOPE_SECOND)
#define NAP_MS 2

/* The spool's thread has this, since it may outlast the settings. */
struct folder {
	unsigned int keep;
	char path[];
};

/* A record in the spool is this, and then the file. */
struct label {
	char id[64];
	size_t frames;
	bool too_late;
};

struct job {
	struct label label;
	struct rscope_selection_part part;
};

static int is_ours(const struct dirent *entry)
{
	return !fnmatch(NAME_PATTERN, entry->d_name, 0);
}

/* The newest is spared by name, since the clock may have stepped back. */
static void prune(const struct folder *folder, const struct rscope_destination *newest)
{
	struct dirent **entries;
	int count = scandirat(newest->folder, ".", &entries, is_ours, alphasort);
	long surplus = count - (long)folder->keep;

	if (count < 0) {
		tell("warning: cannot list %s, so old packets stay there: %m", folder->path);
		return;
	}
	for (int i = 0; i < count; i++) {
		const char *name = entries[i]->d_name;

		if (strcmp(name, newest->name) != 0 && surplus-- > 0 &&
		    unlinkat(newest->folder, name, 0))
			tell("warning: cannot remove %s/%s: %m", folder->path, name);
		free(entries[i]);
	}
	free(entries);
}

static void name_file(char path[PATH_MAX], const char *folder, const char *id)
{
	uint64_t now_ns = rscope_clock(CLOCK_REALTIME);
	time_t seconds = (time_t)(now_ns / RSCOPE_SECOND);
	char date[sizeof("20260131T140500")];
	struct tm parts;

	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&seconds, &parts));
	snprintf(path, PATH_MAX, "%s/" NAME_FORMAT, folder, date, now_ns % RSCOPE_SECOND, id);
}

static void deliver(void *context, struct rscope_record *record, uint64_t dropped)
{
	const struct label *label = (const void *)record->bytes;
	struct rscope_record file = { .bytes = record->bytes + sizeof(*label),
				      .size = record->size - sizeof(*label) };
	const struct folder *folder = context;
	struct rscope_destination to;
	struct rscope_error cause;
	char path[PATH_MAX];
	int err;

	if (dropped)
		tell("warning: %s is too slow, so the packets of %s were not saved", folder->path,
		     rscope_count_text(dropped, "finding").s);
	name_file(path, folder->path, label->id);
	err = rscope_find_destination(path, &to, &cause);
	if (!err) {
		err = rscope_replace_private_file(&to, &file);
		snprintf(cause.text, sizeof(cause.text), "%s", strerror(-err));
	}
	if (err) {
		tell("warning: cannot save the packets of %s to %s: %s", label->id, path,
		     cause.text);
	} else {
		prune(folder, &to);
		tell("saved %s around %s to %s%s", rscope_count_text(label->frames, "header").s,
		     label->id, path,
		     label->too_late
			     ? "; the ring no longer held its beginning, so raise --ring-size or lower --interval"
			     : "");
	}
	rscope_close_destination(&to);
}

static int make_folder(const char *path, struct rscope_error *error)
{
	struct stat folder;

	if ((mkdir(path, S_IRWXU) && errno != EEXIST) || stat(path, &folder) ||
	    (S_ISDIR(folder.st_mode) && eaccess(path, R_OK | W_OK | X_OK)))
		return rscope_fail(
			error, errno,
			"cannot save packets in %s: %m; give --packets a folder that the agent may write in",
			path);
	if (!S_ISDIR(folder.st_mode))
		return rscope_fail(error, ENOTDIR, "--packets wants a folder, and %s is not one",
				   path);
	return 0;
}

int saver_open(struct saver *saver, const struct session *session, const struct settings *settings,
	       struct rscope_error *error)
{
	static const struct rscope_spool_ops ops = { deliver, free };
	const char *path = settings->packets.folder;
	struct folder *folder;
	int err;

	if (!path)
		return 0;
	err = make_folder(path, error);
	if (err)
		return err;
	folder = malloc(sizeof(*folder) + strlen(path) + 1);
	if (!folder)
		return rscope_out_of_memory(error);
	folder->keep = settings->packets.keep;
	memcpy(folder->path, path, strlen(path) + 1);
	saver->session = session;
	saver->spool = rscope_spool_open(SPOOL_BYTES, &ops, folder);
	if (!saver->spool) {
		err = rscope_fail(error, errno,
				  "cannot start a thread for %s: %m; check 'ulimit -a'", path);
		free(folder);
	} else if (!session->ring && !session->source->kernel) {
		tell("warning: no interface is hooked yet, so there are no packets to save in %s; a hardware NIC's need its sniffer, with -r -",
		     path);
	}
	return err;
}

void saver_note(struct saver *saver, const struct rscope_finding *finding)
{
	if (!saver->spool)
		return;
	if (!saver->selection)
		saver->selection = rscope_selection_new(&saver->session->source->snapshot, false);
	if (saver->selection)
		rscope_selection_add(saver->selection, finding);
	else
		tell("warning: no memory to save the packets of %s", finding->id);
}

static int write_job(FILE *out, const void *context)
{
	const struct job *job = context;

	fwrite(&job->label, sizeof(job->label), 1, out);
	return rscope_write_selection(out, &job->part);
}

static int hand_over(struct saver *saver, size_t index, struct rscope_selected selected)
{
	struct job job = { { .frames = selected.frames, .too_late = selected.too_late },
			   { saver->selection, index, 1 } };
	struct rscope_record record;
	int err;

	if (!selected.frames) {
		if (selected.too_late)
			tell("warning: the ring no longer held any packet of %s; raise --ring-size or lower --interval",
			     selected.finding->id);
		return 0;
	}
	snprintf(job.label.id, sizeof(job.label.id), "%s", selected.finding->id);
	err = rscope_make_record(&record, write_job, &job);
	if (!err)
		return rscope_spool_add(saver->spool, &record);
	free(record.bytes);
	return err;
}

int saver_update(struct saver *saver, struct rscope_error *error)
{
	struct rscope_selection *selection = saver->selection;
	struct rscope_selected each;
	int err;

	if (!selection)
		return 0;
	err = rscope_select_from_ring(selection, saver->session->source, saver->session->ring,
				      error);
	for (size_t i = 0; !err && (each = rscope_selected(selection, i)).finding; i++)
		if (hand_over(saver, i, each))
			err = rscope_out_of_memory(error);
	if (rscope_selection_left_out(selection))
		tell("warning: too many findings began at once, so the packets of %zu were not saved",
		     rscope_selection_left_out(selection));
	rscope_selection_free(selection);
	saver->selection = NULL;
	return err;
}

void saver_close(struct saver *saver)
{
	uint64_t stalled_ns;

	rscope_selection_free(saver->selection);
	if (!saver->spool)
		return;
	while (rscope_spool_is_busy(saver->spool, &stalled_ns) && stalled_ns < PATIENCE_NS)
		poll(NULL, 0, NAP_MS);
	rscope_spool_close(saver->spool);
}
