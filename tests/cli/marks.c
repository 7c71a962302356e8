// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Prints the marks of a capture's findings: the excerpt's number, the kind and the sequence. */
#include <err.h>
#include <inttypes.h>
#include <poll.h>

#include "source/excerpts/selection.h"

int main(int argc, char **argv)
{
	struct rscope_source_options options = { .files = (const char *const *)argv + 1,
						 .file_count = argc - 1,
						 .engine.max_flows = 1024 };
	struct rscope_selection *selection;
	struct rscope_snapshot *snapshot;
	struct rscope_source *source;
	struct rscope_error error;

	if (rscope_source_open(&options, &source, &error))
		errx(1, "%s", error.text);
	poll(&(struct pollfd){ source->done_fd, POLLIN, 0 }, 1, -1);
	snapshot = &source->snapshot;
	selection = rscope_selection_new(snapshot, false);
	if (!selection || rscope_source_finish(source, &error))
		errx(1, "cannot read the capture");
	rscope_list_for_each(finding, &snapshot->findings)
		rscope_selection_add(selection, finding);
	if (rscope_select_from_files(selection, &options, -1, &error) ||
	    rscope_mark_selection(selection, snapshot))
		errx(1, "cannot select its packets");
	rscope_list_for_each(excerpt, &snapshot->excerpts)
		rscope_list_for_each(mark, &excerpt->marks)
			printf("%td %u %" PRIu64 "\n", excerpt - snapshot->excerpts.items,
			       mark->kind, mark->sequence);
	rscope_selection_free(selection);
	rscope_source_close(source);
	return 0;
}
