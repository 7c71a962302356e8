/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* One of the agent's files. A thread of its own writes it, so that it can hold up nothing else. */
#pragma once

#include "format/files.h"

struct file_kind {
	const char *option;
	rscope_content *write;
	rscope_content *header; /* or NULL */
	bool appends;
};

struct agent_file;

/* "-" is standard output. Returns NULL if memory or threads have run out. */
struct agent_file *agent_file_open(const struct file_kind *kind, const char *path);
void agent_file_close(struct agent_file *file);
const char *agent_file_path(const struct agent_file *file);

/* A failure is logged once, and the next update tries again. */
void agent_file_update(struct agent_file *file, const struct rscope_journal_limits *limits,
		       const void *context);

/* It is standard output, and a reader such as head has gone. */
bool agent_file_is_unread(const struct agent_file *file);

/* Whether it has more to write, and has not stalled. */
bool agent_file_is_moving(struct agent_file *file);

/* For the end of a run: false, with the reason in the log, unless the latest update is written. */
bool agent_file_is_complete(struct agent_file *file);

/* Whether writing @path as @kind would touch the file @other. */
bool agent_file_touches(const struct file_kind *kind, const char *path, const char *other);
