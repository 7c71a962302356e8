// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "source/recording/parts.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "format/json/read.h"

#define OPENING "{\"schema\":"
#define BEFORE_GID "\"gids\":[{"
#define AFTER_HEADING ",\"table\":"

/* What one file holds, besides the lines that were listed. */
struct survey {
	uint32_t part;
	uint64_t line_number;
	uint64_t reports;
	uint64_t later_reports; /* of a later schema */
	uint64_t bad_lines;
	uint64_t first_bad_line;
	bool has_foreign_text; /* a bad line that is not the beginning of a report */
};

static bool is_regular_file(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !stat(path, &status) && S_ISREG(status.st_mode);
}

/* tail -c leaves a file that begins within a line. Captures have bytes that no text has. */
static bool begins_within_json(FILE *stream)
{
	char start[4096];
	size_t length = fread(start, 1, sizeof(start), stream);

	for (size_t i = 0; i < length; i++)
		if ((unsigned char)start[i] < ' ' && !isspace((unsigned char)start[i]))
			return false;
	return memmem(start, length, "\":", 2);
}

bool rscope_is_recording(const char *path)
{
	struct rscope_input_control control = { .stop_fd = -1 };
	FILE *stream = is_regular_file(path) ? rscope_input_open(path, &control) : NULL;
	bool found;

	if (!stream)
		return false;
	found = rscope_input_peek(stream) == '{' || begins_within_json(stream);
	fclose(stream);
	return found;
}

static int cannot_open(const char *path, struct rscope_error *error)
{
	return rscope_fail(error, errno, "cannot open %s: %m; check the path and its permissions",
			   path);
}

/* Whether its brackets close. That tells a cut line at a small part of the cost of parsing it. */
static bool is_whole(const char *text, size_t length)
{
	bool quoted = false;
	long depth = 0;

	for (size_t i = 0; i < length; i++) {
		if (text[i] == '"')
			quoted = !quoted;
		else if (quoted)
			i += text[i] == '\\';
		else
			depth += (text[i] == '{') - (text[i] == '}');
	}
	return !depth && !quoted;
}

/* The members that come before the counts; or all, if another program has laid the line out. */
static json_t *load_heading(char *text, size_t length)
{
	char *end = memmem(text, length, AFTER_HEADING, strlen(AFTER_HEADING));
	json_t *heading = NULL;

	if (end && is_whole(text, length)) {
		*end = '}';
		heading = json_loadb(text, end + 1 - text, 0, NULL);
		*end = ',';
	}
	if (json_object_get(heading, "time") && json_object_get(heading, "source"))
		return heading;
	json_decref(heading);
	return json_loadb(text, length, 0, NULL);
}

static struct rscope_line describe(const json_t *report)
{
	const json_t *source = json_object_get(report, "source");

	return (struct rscope_line){
		.start_ns = rscope_json_time(report, "start"),
		.time_ns = rscope_json_time(report, "time"),
		.frames = rscope_json_number(source, "frames"),
		.name = rscope_lasting_text(json_string_value(json_object_get(source, "name"))),
		.host = rscope_lasting_text(json_string_value(json_object_get(source, "host"))),
		.run = rscope_json_number(report, "run"),
		.live = json_is_true(json_object_get(source, "live")),
		.ended = json_is_true(json_object_get(source, "ended")),
	};
}

/* It comes from the NIC's own address, so it tells hosts apart whatever they are called. */
static struct rscope_addr first_gid(const char *text, size_t length)
{
	const char *start = memmem(text, length, BEFORE_GID, strlen(BEFORE_GID)), *address;
	struct rscope_prefix found = { 0 };
	json_t *gid;

	if (!start)
		return found.addr;
	start += strlen(BEFORE_GID) - 1;
	gid = json_loadb(start, text + length - start, JSON_DISABLE_EOF_CHECK, NULL);
	address = json_string_value(json_object_get(gid, "address"));
	if (address)
		rscope_hosts_parse(address, &found);
	json_decref(gid);
	return found.addr;
}

static void note_bad_line(struct survey *survey, const char *text, size_t length)
{
	while (length && isspace((unsigned char)text[length - 1]))
		length--;
	if (!length)
		return;
	if (!survey->bad_lines++)
		survey->first_bad_line = survey->line_number;
	/* A crash of the host can leave zeroes in the place of what was last written. */
	length = strnlen(text, rscope_min(length, strlen(OPENING)));
	survey->has_foreign_text |= memcmp(text, OPENING, length) != 0;
}

static int list_report(struct rscope_recording_parts *parts, struct survey *survey, char *text,
		       size_t length, uint64_t offset)
{
	json_t *heading = load_heading(text, length);
	uint64_t schema = rscope_json_number(heading, "schema");
	struct rscope_line line = describe(heading), *listed;

	json_decref(heading);
	if (schema > RSCOPE_SCHEMA) {
		survey->later_reports++;
		return 0;
	}
	if (schema != RSCOPE_SCHEMA || !line.run) {
		survey->has_foreign_text |= schema == RSCOPE_SCHEMA;
		note_bad_line(survey, text, length);
		return 0;
	}
	survey->reports++;
	/* An agent that reads a pipe has no time to give until its first packet. */
	if (!line.time_ns || !line.start_ns)
		return 0;
	listed = rscope_list_add(&parts->lines);
	if (!listed)
		return -ENOMEM;
	line.gid = first_gid(text, length);
	line.part = survey->part;
	line.offset = offset;
	line.length = length;
	*listed = line;
	return 0;
}

/* cat joins a cut line to the next file's first. No string can hold an opening, for its quotes. */
static char *next_opening(char *text, char *end)
{
	while ((text = memmem(text + 1, end - text - 1, OPENING, strlen(OPENING))))
		if (isdigit((unsigned char)text[strlen(OPENING)]))
			return text;
	return end;
}

static int list_lines(struct rscope_recording_parts *parts, struct survey *survey, FILE *stream)
{
	uint64_t offset = 0;
	ssize_t length;

	while ((length = getline(&parts->text, &parts->text_room, stream)) > 0) {
		char *end = parts->text + length;

		survey->line_number++;
		for (char *text = parts->text, *next; text < end; text = next) {
			next = next_opening(text, end);
			if (list_report(parts, survey, text, next - text, offset))
				return -ENOMEM;
			offset += next - text;
		}
	}
	return feof(stream) || ferror(stream) ? 0 : -ENOMEM;
}

static int judge(struct rscope_recording_parts *parts, const struct survey *survey,
		 struct rscope_error *error)
{
	const char *path = parts->files.items[survey->part].path;

	if (!survey->reports && survey->later_reports)
		return rscope_fail(
			error, EPROTO,
			"%s was recorded by a later rdmascope; upgrade this one to read it", path);
	if (!survey->reports && survey->has_foreign_text)
		return rscope_fail(
			error, EBADMSG,
			"%s is not a pcap, and has no line that 'rdmascope agent --jsonl' wrote; give either captures or recordings",
			path);
	if (survey->later_reports)
		rscope_snapshot_warn(
			parts->notes,
			"%s: left out %s that a later rdmascope recorded; upgrade this one to read all of it",
			path, rscope_count_text(survey->later_reports, "line").s);
	if (survey->bad_lines)
		rscope_snapshot_warn(
			parts->notes,
			"%s: skipped %s that the agent did not finish or did not write, from line %" PRIu64
			"; the totals lack only what came after an agent's last whole line",
			path, rscope_count_text(survey->bad_lines, "line").s,
			survey->first_bad_line);
	return 0;
}

static int survey_part(struct rscope_recording_parts *parts, uint32_t index,
		       struct rscope_error *error)
{
	const struct rscope_recording_part *part = &parts->files.items[index];
	FILE *stream = part->plain ?: rscope_input_open(part->path, &parts->control);
	struct survey survey = { .part = index };
	int err;

	if (!stream)
		return cannot_open(part->path, error);
	err = list_lines(parts, &survey, stream);
	if (ferror(stream))
		rscope_snapshot_warn(
			parts->notes,
			"%s is cut or damaged, and cannot be read past line %" PRIu64
			"; copy it again, and join compressed parts with 'zcat -f', not with 'cat'",
			part->path, survey.line_number);
	if (!part->plain)
		fclose(stream);
	return err ? rscope_out_of_memory(error) : judge(parts, &survey, error);
}

static int open_part(struct rscope_recording_part *part, const char *path,
		     struct rscope_error *error)
{
	part->path = path;
	if (!is_regular_file(path) && (!strcmp(path, "-") || !access(path, F_OK)))
		return rscope_fail(
			error, EINVAL,
			"'%s' is not a file, and recordings are read only from files; save it to one",
			path);
	part->plain = fopen(path, "re");
	if (!part->plain)
		return cannot_open(path, error);
	if (rscope_input_peek(part->plain) != '{') {
		fclose(part->plain);
		part->plain = NULL;
	}
	return 0;
}

int rscope_open_recording_parts(struct rscope_recording_parts *parts, const char *const *paths,
				size_t count, struct rscope_snapshot *notes,
				struct rscope_error *error)
{
	int err = 0;

	*parts = (struct rscope_recording_parts){ .notes = notes, .control.stop_fd = -1 };
	for (size_t i = 0; i < count && !err; i++) {
		struct rscope_recording_part *part = rscope_list_add(&parts->files);

		err = part ? open_part(part, paths[i], error) : rscope_out_of_memory(error);
	}
	for (size_t i = 0; i < count && !err; i++)
		err = survey_part(parts, i, error);
	return err;
}

/* Passes over the bytes if there is no @to. */
static void copy_bytes(FILE *from, FILE *to, uint64_t count)
{
	char buffer[BUFSIZ];
	size_t bytes;

	while (count && (bytes = fread(buffer, 1, rscope_min(count, sizeof(buffer)), from))) {
		if (to && fwrite(buffer, 1, bytes, to) < bytes)
			return;
		count -= bytes;
	}
}

static int unpack(struct rscope_recording_part *part, FILE *stream, struct rscope_error *error)
{
	const char *folder = getenv("TMPDIR") ?: P_tmpdir;
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "%s/rdmascope-XXXXXX", folder);
	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0) {
		unlink(path);
		part->plain = fdopen(fd, "w+");
		if (part->plain)
			copy_bytes(stream, part->plain, UINT64_MAX);
		else
			close(fd);
	}
	if (part->plain && !ferror(part->plain) && !fflush(part->plain))
		return 0;
	return rscope_fail(
		error, errno,
		"cannot unpack %s in %s to put its lines in order: %m; decompress it, or set TMPDIR",
		part->path, folder);
}

static void close_stream(struct rscope_recording_parts *parts)
{
	if (parts->stream)
		fclose(parts->stream);
	parts->stream = NULL;
	parts->stream_part = NULL;
}

/* A stream only goes forward. Starting it again for each step back would take quadratic time. */
static int start_stream(struct rscope_recording_parts *parts, struct rscope_recording_part *part,
			struct rscope_error *error)
{
	close_stream(parts);
	parts->stream = rscope_input_open(part->path, &parts->control);
	if (!parts->stream)
		return cannot_open(part->path, error);
	if (part->streamed)
		return unpack(part, parts->stream, error);
	part->streamed = true;
	parts->stream_part = part;
	parts->stream_offset = 0;
	return 0;
}

static bool fetch_text(struct rscope_recording_parts *parts, const struct rscope_line *line)
{
	FILE *plain = parts->files.items[line->part].plain;

	/* The survey has made room for the longest line. */
	if (plain)
		return pread(fileno(plain), parts->text, line->length, (off_t)line->offset) ==
		       (ssize_t)line->length;
	copy_bytes(parts->stream, NULL, line->offset - parts->stream_offset);
	parts->stream_offset = line->offset + line->length;
	return fread(parts->text, 1, line->length, parts->stream) == line->length;
}

static bool is_as_listed(char *text, const struct rscope_line *line)
{
	json_t *heading = load_heading(text, line->length);
	bool same = rscope_json_time(heading, "time") == line->time_ns;

	json_decref(heading);
	return same;
}

int rscope_read_recorded_line(struct rscope_recording_parts *parts, const struct rscope_line *line,
			      json_t **report, struct rscope_error *error)
{
	struct rscope_recording_part *part = &parts->files.items[line->part];

	if (!part->plain && (parts->stream_part != part || parts->stream_offset > line->offset)) {
		int err = start_stream(parts, part, error);

		if (err)
			return err;
	}
	*report = NULL;
	if (fetch_text(parts, line)) {
		*report = json_loadb(parts->text, line->length, 0, NULL);
		if (rscope_json_time(*report, "time") == line->time_ns)
			return 0;
		json_decref(*report);
		*report = NULL;
		if (is_as_listed(parts->text, line)) {
			rscope_snapshot_warn(
				parts->notes,
				"%s: skipped the line of %s, which is damaged; the totals lack only what came after an agent's last whole line",
				part->path, rscope_time_text(line->time_ns).s);
			return 0;
		}
	}
	return rscope_fail(error, ESTALE,
			   "%s changed while it was being read; try again, or read a copy",
			   part->path);
}

void rscope_close_recording_parts(struct rscope_recording_parts *parts)
{
	close_stream(parts);
	rscope_list_for_each(part, &parts->files)
		if (part->plain)
			fclose(part->plain);
	free(parts->files.items);
	free(parts->lines.items);
	free(parts->text);
}
