/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Reads a command line against tables of options. It uses getopt, so only one can be under way. */
#pragma once

#include "options/option.h"
#include "util/error.h"

/* Of one command. */
#define MAX_OPTIONS 64

struct option_parser {
	const char *program;
	const char *command;
	void *settings;
	int argc;
	char **argv; /* from the command's name on */

	/* The rest starts as zeroes. */
	const struct option_spec *specs[MAX_OPTIONS];
	bool given[MAX_OPTIONS];
	int count;
	const struct option_spec *takes_operands; /* the latest option that does */
	int next;				  /* in argv */
	bool only_operands;			  /* as after "--" */
};

/* Adds the options that are in any of @sets. @table ends with one that has no name. */
void add_options(struct option_parser *parser, const struct option_spec *table, uint64_t sets);

/*
 * Applies the options up to the next operand that none of them takes. Returns its index in argv, 0
 * at the end, or -EINVAL with the error worded.
 */
int next_operand(struct option_parser *parser, struct rscope_error *error);
