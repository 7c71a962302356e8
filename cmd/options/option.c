// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "options/option.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "options/values.h"
#include "util/when.h"

bool take_flag(const struct option_spec *spec, void *target, const char *text)
{
	return *(bool *)target = true;
}

bool take_text(const struct option_spec *spec, void *target, const char *text)
{
	*(const char **)target = text;
	return *text;
}

static void store(const struct option_spec *spec, void *target, uint64_t number)
{
	if (spec->target.size == sizeof(uint16_t))
		*(uint16_t *)target = number;
	else if (spec->target.size == sizeof(uint32_t))
		*(uint32_t *)target = number;
	else
		memcpy(target, &number, sizeof(number));
}

static bool store_if_in_bounds(const struct option_spec *spec, void *target, uint64_t number)
{
	if (number < spec->lowest || number > spec->highest)
		return false;
	store(spec, target, number);
	return true;
}

bool take_number(const struct option_spec *spec, void *target, const char *text)
{
	uint64_t number;

	return parse_number(text, 0, UINT64_MAX, &number) &&
	       store_if_in_bounds(spec, target, number);
}

bool take_size(const struct option_spec *spec, void *target, const char *text)
{
	uint64_t bytes;

	return parse_size(text, &bytes) && store_if_in_bounds(spec, target, bytes);
}

bool take_duration(const struct option_spec *spec, void *target, const char *text)
{
	uint64_t ns;

	return rscope_span_parse(text, &ns) && store_if_in_bounds(spec, target, ns);
}

bool take_rate(const struct option_spec *spec, void *target, const char *text)
{
	uint64_t rate;

	return parse_rate(text, &rate) && store_if_in_bounds(spec, target, rate);
}

bool take_choice(const struct option_spec *spec, void *target, const char *text)
{
	const char *name = spec->value;

	for (uint64_t number = spec->lowest; *name; number++) {
		size_t length = strcspn(name, "|");

		if (length == strlen(text) && !strncasecmp(name, text, length)) {
			store(spec, target, number);
			return true;
		}
		name += length + !!name[length];
	}
	return false;
}

bool apply_option(const struct option_spec *spec, void *settings, const char *text)
{
	return spec->take(spec, spec->target.variable ?: (char *)settings + spec->target.offset,
			  text);
}

void print_option(const struct option_spec *spec)
{
	char form[64];

	snprintf(form, sizeof(form), "--%s %s", spec->name, spec->value ?: "");
	if (spec->letter)
		printf("  -%c, %-26s %s", spec->letter, form, spec->help);
	else
		printf("      %-26s %s", form, spec->help);
}
