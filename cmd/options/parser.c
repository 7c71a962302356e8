// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "options/parser.h"

#include <assert.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <string.h>

/* getopt's codes for an operand, and for the first option if it has no letter. */
#define OPERAND 1
#define FIRST_CODE 256

void add_options(struct option_parser *parser, const struct option_spec *table, uint64_t sets)
{
	for (const struct option_spec *spec = table; spec->name; spec++) {
		if (!(spec->sets & sets))
			continue;
		assert(parser->count < MAX_OPTIONS);
		parser->specs[parser->count++] = spec;
	}
}

static int code_of(const struct option_parser *parser, int index)
{
	return parser->specs[index]->letter ?: FIRST_CODE + index;
}

/* Returns getopt's code for the next argument, or -1 at the end. */
static int read_argument(struct option_parser *parser)
{
	/* Operands come in order, and errors are ours to word. */
	char letters[2 * MAX_OPTIONS + sizeof("-:")] = "-:", *end = strchr(letters, '\0');
	struct option names[MAX_OPTIONS + 1] = { 0 };
	int code = -1;

	for (int i = 0; i < parser->count; i++) {
		const struct option_spec *spec = parser->specs[i];

		names[i] = (struct option){ spec->name, !!spec->value, NULL, code_of(parser, i) };
		if (spec->letter)
			end += sprintf(end, "%c%s", spec->letter, spec->value ? ":" : "");
	}
	if (!parser->only_operands) {
		optind = parser->next;
		code = getopt_long(parser->argc, parser->argv, letters, names, NULL);
		parser->next = optind;
		parser->only_operands = code == -1;
	}
	if (!parser->only_operands || parser->next >= parser->argc)
		return code;
	optarg = parser->argv[parser->next++];
	return OPERAND;
}

static int apply(const struct option_parser *parser, const struct option_spec *spec,
		 struct rscope_error *error)
{
	if (apply_option(spec, parser->settings, optarg))
		return 0;
	return rscope_fail(error, EINVAL, "--%s wants %s, not '%s'", spec->name, spec->wants,
			   optarg);
}

static int take_option(struct option_parser *parser, int code, const char *argument,
		       struct rscope_error *error)
{
	bool lacks_value = code == ':';

	for (int i = 0; i < parser->count; i++) {
		const struct option_spec *spec = parser->specs[i];

		if (code_of(parser, i) != (lacks_value ? optopt : code))
			continue;
		if (lacks_value)
			return rscope_fail(error, EINVAL, "--%s wants %s", spec->name, spec->wants);
		parser->given[i] = true;
		if (spec->takes_operands)
			parser->takes_operands = spec;
		return apply(parser, spec, error);
	}
	return rscope_fail(error, EINVAL, "'%s' is not an option of %s; see '%s %s --help'",
			   argument, parser->command, parser->program, parser->command);
}

int next_operand(struct option_parser *parser, struct rscope_error *error)
{
	int err = 0;

	while (!err) {
		const char *argument = parser->argv[parser->next ?: 1];
		int code = read_argument(parser);

		if (code == -1)
			return 0;
		if (code != OPERAND)
			err = take_option(parser, code, argument, error);
		else if (parser->takes_operands)
			err = apply(parser, parser->takes_operands, error);
		else
			return parser->next - 1;
	}
	return err;
}
