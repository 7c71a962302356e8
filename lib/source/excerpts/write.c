// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* A selection as pcapng, with each finding as a comment. */
#include <errno.h>

#include "format/pcapng.h"
#include "model/finding.h"
#include "source/excerpts/window.h"

_Static_assert(RSCOPE_MOST_SELECTED <= RSCOPE_PCAPNG_COMMENTS, "all may begin at one packet");

struct interface {
	uint32_t index;
	int link_type;
};

struct writer {
	FILE *out;
	const struct rscope_snapshot *snapshot;
	const struct rscope_window *windows;
	size_t count;
	char *comments[RSCOPE_MOST_SELECTED];
	RSCOPE_LIST(const struct rscope_kept_frame *) frames;
	RSCOPE_LIST(struct interface) interfaces;
};

static char *comment_on(const struct rscope_snapshot *snapshot, const struct rscope_window *window)
{
	const struct rscope_finding *finding = window->finding;
	struct rscope_subject subject = rscope_finding_subject(finding);
	char *comment;

	if (asprintf(
		    &comment, "rdmascope: %s: %s%s%s, began at %s\n%s\nNext step: %s%s",
		    rscope_severity_name(finding->severity), finding->id, *subject.s ? ", " : "",
		    subject.s, rscope_time_text(rscope_wall_time(snapshot, finding->began_ns)).s,
		    finding->evidence, finding->advice,
		    window->too_late
			    ? "\nThe ring no longer held the beginning. Only later packets are here."
			    : "") < 0)
		return NULL;
	return comment;
}

static int write_section(const struct writer *writer, bool whole)
{
	char *comment = NULL;
	size_t size;
	FILE *text = open_memstream(&comment, &size);

	if (!text)
		return -ENOMEM;
	fprintf(text,
		"The packets around findings in %s%s. The figures count packets that are not here too.",
		writer->snapshot->source, whole ? "" : ", cut after their headers");
	for (size_t i = 0; i < writer->count; i++)
		fprintf(text, "\n\n%s", writer->comments[i]);
	if (ferror(text) | fclose(text)) {
		free(comment);
		return -ENOMEM;
	}
	/* An option is cut at 64 kB, which must not be inside a character. */
	while (size > UINT16_MAX || (comment[size] & 0xc0) == 0x80)
		size--;
	comment[size] = '\0';
	rscope_write_pcapng_section(writer->out, comment);
	free(comment);
	return 0;
}

static int list_frames(struct writer *writer, const struct rscope_frames *frames)
{
	rscope_frames_for_each(frame, frames)
	{
		const struct rscope_kept_frame **item = rscope_list_add(&writer->frames);

		if (!item)
			return -ENOMEM;
		*item = frame;
	}
	return 0;
}

static int by_number(const void *left, const void *right)
{
	const struct rscope_kept_frame *const *a = left, *const *b = right;

	return rscope_compare((*a)->number, (*b)->number);
}

/* Describes it if it is new. Returns its number in the file, or -ENOMEM. */
static int interface_of(struct writer *writer, const struct rscope_record *record)
{
	struct interface *added;
	const char *name = "";

	rscope_list_for_each(known, &writer->interfaces)
		if (known->index == record->arrival.interface &&
		    known->link_type == record->link_type)
			return (int)(known - writer->interfaces.items);
	added = rscope_list_add(&writer->interfaces);
	if (!added)
		return -ENOMEM;
	*added = (struct interface){ record->arrival.interface, record->link_type };
	rscope_list_for_each(named, &writer->snapshot->interfaces)
		if (named->index == added->index)
			name = named->name;
	rscope_write_pcapng_interface(writer->out, added->link_type, name);
	return (int)writer->interfaces.count - 1;
}

static int write_frame(struct writer *writer, const struct rscope_kept_frame *frame)
{
	const struct rscope_record *record = &frame->record;
	int interface = interface_of(writer, record);
	struct rscope_pcapng_packet packet = {
		.ns = rscope_wall_time(writer->snapshot, record->arrival.now),
		.interface = interface,
		.direction = record->arrival.direction,
		.wire_bytes = record->link_header_bytes + record->arrival.wire_bytes,
		.captured = record->link_header_bytes + record->captured,
		.bytes = frame->bytes,
	};

	if (interface < 0)
		return interface;
	for (size_t i = 0; i < writer->count; i++)
		if (writer->windows[i].onset == frame->number)
			packet.comments[packet.comment_count++] = writer->comments[i];
	rscope_write_pcapng_packet(writer->out, &packet);
	return 0;
}

int rscope_write_selection(FILE *out, const void *context)
{
	const struct rscope_selection_part *part = context;
	const struct rscope_selection *selection = part->selection;
	struct writer writer = { .out = out,
				 .snapshot = selection->snapshot,
				 .windows = selection->windows + part->first,
				 .count = part->count };
	int err = 0;

	for (size_t i = 0; i < writer.count && !err; i++) {
		const struct rscope_window *window = &writer.windows[i];

		writer.comments[i] = comment_on(writer.snapshot, window);
		if (!writer.comments[i])
			err = -ENOMEM;
		else if (window->frames.count)
			err = list_frames(&writer, &window->openings)
				      ?: list_frames(&writer, &window->frames);
	}
	err = err ?: write_section(&writer, selection->whole);
	rscope_list_sort(&writer.frames, by_number);
	/* Findings may share packets. */
	for (size_t i = 0; i < writer.frames.count && !err; i++)
		if (!i || writer.frames.items[i]->number != writer.frames.items[i - 1]->number)
			err = write_frame(&writer, writer.frames.items[i]);
	for (size_t i = 0; i < writer.count; i++)
		free(writer.comments[i]);
	free(writer.frames.items);
	free(writer.interfaces.items);
	return err;
}
