// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "util/when.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "util/text.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define LONGEST 80

/* 0 if it is no unit. */
static long double seconds_in(const char *unit, size_t length)
{
	static const struct {
		const char *names;
		long double seconds;
	} units[] = {
		{ " us usec ", 1e-6L },		 { " ms msec ", 1e-3L },
		{ " s sec second seconds ", 1 }, { " m min mins minute minutes ", 60 },
		{ " h hr hour hours ", 3600 },	 { " d day days ", 86400 },
		{ " w week weeks ", 7 * 86400 },
	};
	char word[16];

	snprintf(word, sizeof(word), " %.*s ", (int)length, unit);
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(units); i++)
		if (strstr(units[i].names, word))
			return units[i].seconds;
	return 0;
}

bool rscope_span_parse(const char *text, uint64_t *ns)
{
	long double seconds = 0;
	const char *rest = text;

	do {
		long double value, unit;
		size_t length;
		char *end;

		if (!isdigit((unsigned char)*rest) && *rest != '.')
			return false;
		value = strtold(rest, &end);
		if (end == rest)
			return false;
		end += strspn(end, " ");
		length = strspn(end, LETTERS);
		unit = rest == text && !*end ? 1 : seconds_in(end, length);
		if (unit == 0)
			return false;
		seconds += value * unit;
		rest = end + length + strspn(end + length, " ");
	} while (*rest);
	if (!(seconds <= RSCOPE_MAX_SECONDS))
		return false;
	*ns = (uint64_t)llroundl(seconds * RSCOPE_SECOND);
	return true;
}

static bool cut_ending(char *text, const char *ending)
{
	size_t length = strlen(text), size = strlen(ending);

	if (length < size || strcasecmp(text + length - size, ending) != 0)
		return false;
	text[length - size] = '\0';
	return true;
}

static bool parse_day_and_time(const char *text, bool is_utc, uint64_t now_ns, uint64_t *ns)
{
	static const char *const days[] = { "yesterday", "today", "tomorrow" };
	time_t now = (time_t)(now_ns / RSCOPE_SECOND);
	char date[2 * LONGEST];
	struct tm day;

	if (!(is_utc ? gmtime_r(&now, &day) : localtime_r(&now, &day)))
		return false;
	for (int i = 0; i < (int)RSCOPE_ARRAY_SIZE(days); i++) {
		if (strncasecmp(text, days[i], strlen(days[i])) != 0)
			continue;
		day.tm_mday += i - 1;
		text += strlen(days[i]);
		text = *text ? text + strspn(text, " ") : "00:00";
		break;
	}
	timegm(&day);
	if (text[strspn(text, "0123456789")] == ':')
		snprintf(date, sizeof(date), "%d-%d-%d %s%s", 1900 + day.tm_year, 1 + day.tm_mon,
			 day.tm_mday, text, is_utc ? "Z" : "");
	else
		snprintf(date, sizeof(date), "%s%s", text, is_utc ? "Z" : "");
	return rscope_time_parse(date, ns);
}

bool rscope_when_parse(const char *text, uint64_t now_ns, uint64_t *ns)
{
	char words[LONGEST];
	uint64_t span_ns = 0;
	bool is_utc;

	if (snprintf(words, sizeof(words), "%s", text) >= LONGEST)
		return false;
	if (!strcasecmp(words, "now") || *words == '-' || cut_ending(words, " ago")) {
		if (strcasecmp(text, "now") != 0 &&
		    !rscope_span_parse(words + (*words == '-'), &span_ns))
			return false;
		*ns = now_ns - span_ns;
		return span_ns < now_ns;
	}
	is_utc = cut_ending(words, " UTC") || cut_ending(words, "Z");
	return parse_day_and_time(words, is_utc, now_ns, ns);
}
