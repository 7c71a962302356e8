// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "options/values.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "proto/limit.h"
#include "util/text.h"

bool parse_number(const char *text, uint64_t lowest, uint64_t highest, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
	return isdigit((unsigned char)*text) && !*end && !errno && *number >= lowest &&
	       *number <= highest;
}

bool parse_rate(const char *text, uint64_t *bytes_per_second)
{
	static const char prefixes[] = "KMGT";
	const char *prefix;
	double value;
	char *unit;

	if (!isdigit((unsigned char)*text) && *text != '.')
		return false;
	value = strtod(text, &unit);
	unit += strspn(unit, " ");
	prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
	if (prefix) {
		bool binary = tolower((unsigned char)unit[1]) == 'i';

		value *= pow(binary ? 1024 : 1000, (double)(prefix - prefixes + 1));
		unit += 1 + binary;
	}
	if (!strcasecmp(unit, "bit"))
		value /= 8;
	else if (strcasecmp(unit, "bps") != 0)
		return false;
	if (value < 1 || value > RSCOPE_MAX_RATE)
		return false;
	*bytes_per_second = (uint64_t)llround(value);
	return true;
}

bool parse_size(const char *text, uint64_t *bytes)
{
	static const char prefixes[] = "KMGT";
	const char *prefix;
	double value;
	char *unit;

	if (!isdigit((unsigned char)*text))
		return false;
	value = strtod(text, &unit);
	unit += strspn(unit, " ");
	prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
	if (prefix) {
		value = ldexp(value, 10 * (int)(prefix - prefixes + 1));
		unit += 1 + (unit[1] == 'i');
	}
	if (value > 0x1p60 || (*unit && strcasecmp(unit, "B") != 0))
		return false;
	*bytes = (uint64_t)value;
	return true;
}
