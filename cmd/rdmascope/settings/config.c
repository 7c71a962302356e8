// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The agent's INI file. Its keys are the long options. */
#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <stdarg.h>
#include <string.h>
#include <strings.h>

#include "table.h"

#define SECTION "agent"
#define MAX_LINE 4096
#define MAX_LINES 10000
#define MAX_KEY 32
#define SEPARATORS ", \t\"'"

struct config {
	const char *path;
	FILE *file;
	const struct option_parser *parser;
	struct settings *settings;
	struct rscope_error *error;
	int line;
	bool refused;
	struct {
		int line;
		const char *value;
	} set[MAX_OPTIONS];
};

/* Returns 0, which is how a handler tells inih to stop. */
static __attribute__((format(printf, 2, 3))) int refuse(struct config *config, const char *format,
							...)
{
	struct rscope_error why;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why.text, sizeof(why.text), format, arguments);
	va_end(arguments);
	rscope_fail(config->error, EINVAL, "%s, line %d: %s", config->path, config->line, why.text);
	config->refused = true;
	return 0;
}

/* inih tells its handler no line number, and would take the rest of a long line for the next. */
static char *read_line(char *buffer, int size, void *context)
{
	struct config *config = context;
	const char *after_return;

	if (!fgets(buffer, size, config->file))
		return NULL;
	after_return = strchrnul(buffer, '\r');
	if (++config->line > MAX_LINES)
		refuse(config, "this is too long to be the configuration; check the path");
	else if (!strchr(buffer, '\n') && !feof(config->file))
		refuse(config,
		       "the line is over %d bytes, or is not plain text; save the file as UTF-8",
		       size - 2);
	else if (after_return[strspn(after_return, "\r\n")])
		refuse(config,
		       "lines end in a carriage return alone; save the file with Unix line ends");
	return config->refused ? NULL : buffer;
}

static bool is_key(const struct option_spec *spec)
{
	return spec->letter != 'h' && spec->letter != 'c';
}

/* Levenshtein's, for a @key of under MAX_KEY characters. */
static size_t distance(const char *key, const char *name)
{
	size_t length = strlen(key), row[MAX_KEY + 1];

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *name; name++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t replace = diagonal + (key[i - 1] != *name);

			diagonal = row[i];
			row[i] = rscope_min(replace, rscope_min(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}

/* Case, underscores and an option's leading dashes make no difference. Returns its index. */
static int nearest_key(const struct config *config, const char *typed, bool *exact)
{
	int nearest = 0;
	size_t least = SIZE_MAX;
	char key[MAX_KEY];

	snprintf(key, sizeof(key), "%s", typed + strspn(typed, "-"));
	for (char *at = key; *at; at++)
		*at = *at == '_' || *at == ' ' ? '-' : (char)tolower((unsigned char)*at);
	for (int i = 0; i < config->parser->count; i++) {
		const struct option_spec *spec = config->parser->specs[i];

		if (is_key(spec) && distance(key, spec->name) < least) {
			least = distance(key, spec->name);
			nearest = i;
		}
	}
	*exact = !least;
	return nearest;
}

static char *unquote(char *value)
{
	size_t length = strlen(value);

	if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
		return value;
	value[length - 1] = '\0';
	return value + 1;
}

static int apply_flag(struct config *config, const struct option_spec *spec, const char *value)
{
	static const char *const words[] = { "no", "yes", "false", "true", "off", "on", "0", "1" };

	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(words); i++)
		if (!strcasecmp(value, words[i]))
			return i % 2 == 0 || apply_option(spec, config->settings, NULL);
	return refuse(config, "%s wants yes or no, not '%s'", spec->name, value);
}

static int apply_value(struct config *config, const struct option_spec *spec, const char *value)
{
	if (!spec->value)
		return apply_flag(config, spec, value);
	if (apply_option(spec, config->settings, value))
		return 1;
	return refuse(config, "%s wants %s, not '%s'", spec->name, spec->wants, value);
}

static int apply_key(struct config *config, int index, char *value)
{
	const struct option_spec *spec = config->parser->specs[index];
	__typeof__(*config->set) *set = &config->set[index];
	char *rest;

	if (spec->is_list) {
		for (char *item = strtok_r(value, SEPARATORS, &rest); item;
		     item = strtok_r(NULL, SEPARATORS, &rest))
			if (!apply_value(config, spec, item))
				return 0;
		return 1;
	}
	value = unquote(value);
	if (set->line && strcmp(set->value, value) != 0)
		return refuse(config, "%s has another value on line %d; keep one of them",
			      spec->name, set->line);
	set->line = config->line;
	set->value = value;
	return apply_value(config, spec, value);
}

static int take_key(void *context, const char *section, const char *key, const char *value)
{
	struct config *config = context;
	char **kept;
	bool exact;
	int index;

	if (*section && strcasecmp(section, SECTION) != 0)
		return refuse(config, "'%s' is under [%s], and the only section is [" SECTION "]",
			      key, section);
	index = nearest_key(config, key, &exact);
	if (!exact)
		return refuse(config, "'%s' is not a key; the nearest is '%s'", key,
			      config->parser->specs[index]->name);
	if (config->parser->given[index] || !*value)
		return 1;
	kept = rscope_list_add(&config->settings->texts);
	if (kept)
		*kept = strdup(value);
	if (!kept || !*kept)
		return refuse(config, "out of memory");
	return apply_key(config, index, *kept);
}

int read_config(const char *path, const struct option_parser *parser, struct rscope_error *error)
{
	struct config config = { path, fopen(path, "re"), parser, parser->settings,
				 .error = error };
	int line;

	if (!config.file)
		return rscope_fail(error, errno,
				   "cannot open %s: %m; check the path and its permissions", path);
	/* An indented line is a key like any other, and not the rest of the one before. */
	ini_allow_multiline = false;
	ini_inline_comment_prefixes = ";#";
	ini_max_line = MAX_LINE;
	ini_stop_on_first_error = true;
	line = ini_parse_stream(read_line, &config, take_key, &config);
	if (ferror(config.file))
		config.refused = rscope_fail(
			error, errno, "cannot read %s: %m; name the configuration file", path);
	else if (line && !config.refused)
		refuse(&config,
		       "this is neither 'key = value' nor [" SECTION "]; start a comment with #");
	fclose(config.file);
	return config.refused ? -EINVAL : 0;
}
