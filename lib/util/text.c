// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "util/text.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>
#include <wctype.h>

#define DAY_SECONDS (24L * 60 * 60)

char *rscope_put_decimal(char *to, uint64_t value)
{
	char *end = to + 1;

	for (uint64_t rest = value; rest >= 10; rest /= 10)
		end++;
	for (char *digit = end; digit > to; value /= 10)
		*--digit = (char)('0' + value % 10);
	return end;
}

/* inet_ntop() goes through sprintf(), which would be a tenth of a large report's time. */
static void put_ipv4(char *to, const uint8_t bytes[4])
{
	for (int i = 0; i < 4; i++) {
		to = rscope_put_decimal(to, bytes[i]);
		*to++ = i < 3 ? '.' : '\0';
	}
}

struct rscope_text rscope_addr_text(const struct rscope_addr *addr)
{
	struct rscope_text text;

	if (rscope_addr_is_lid(addr))
		snprintf(text.s, sizeof(text.s), RSCOPE_LID_TEXT "%u", rscope_addr_lid(addr));
	else if (rscope_addr_is_ipv4(addr))
		put_ipv4(text.s, (const uint8_t *)&addr->words[3]);
	else
		inet_ntop(AF_INET6, addr, text.s, sizeof(text.s));
	return text;
}

struct rscope_text rscope_mac_text(const uint8_t mac[6])
{
	struct rscope_text text;

	snprintf(text.s, sizeof(text.s), "%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2],
		 mac[3], mac[4], mac[5]);
	return text;
}

/* Three significant digits, in the largest unit that leaves at least 1. The first has no fraction.
 */
static struct rscope_text scaled(double value, const char *const units[], size_t count)
{
	struct rscope_text text;
	size_t unit = 0;
	int decimals = 0;

	for (; value >= 999.5 && unit + 1 < count; unit++)
		value /= 1000;
	if (unit && value < 99.95)
		decimals = value < 9.995 ? 2 : 1;
	snprintf(text.s, sizeof(text.s), "%.*f%s", decimals, value, units[unit]);
	return text;
}

struct rscope_text rscope_duration_text(uint64_t ns)
{
	static const char *const units[] = { " ns", " us", " ms", " s" };

	return scaled((double)ns, units, RSCOPE_ARRAY_SIZE(units));
}

struct rscope_text rscope_quantity_text(double value)
{
	static const char *const units[] = { "", "k", "M", "G", "T", "P", "E" };

	return scaled(value, units, RSCOPE_ARRAY_SIZE(units));
}

struct rscope_text rscope_bytes_text(double bytes)
{
	static const char *const units[] = { " B", " kB", " MB", " GB", " TB", " PB", " EB" };

	return scaled(bytes, units, RSCOPE_ARRAY_SIZE(units));
}

struct rscope_text rscope_rate_text(uint64_t bytes_per_second)
{
	static const char *const prefixes[] = { "", "k", "m", "g", "t" };
	double bits = (double)bytes_per_second * 8;
	struct rscope_text text;
	size_t prefix = 0;

	for (; bits >= 999.95 && prefix + 1 < RSCOPE_ARRAY_SIZE(prefixes); prefix++)
		bits /= 1000;
	snprintf(text.s, sizeof(text.s), "%.4g%sbit", bits, prefixes[prefix]);
	return text;
}

static char *put_part(char *to, char separator, uint64_t value, int digits)
{
	*to++ = separator;
	for (int i = digits; i--; value /= 10)
		to[i] = (char)('0' + value % 10);
	return to + digits;
}

struct rscope_text rscope_time_text(uint64_t ns)
{
	/* Most times in a report fall on the day of the one before. */
	static __thread struct rscope_text day_text;
	static __thread time_t day = -1;
	time_t seconds = (time_t)(ns / RSCOPE_SECOND);
	uint64_t clock = seconds % DAY_SECONDS;
	struct rscope_text text;
	struct tm utc;
	char *to;

	if (day != seconds / DAY_SECONDS)
		strftime(day_text.s, sizeof(day_text.s), "%F", gmtime_r(&seconds, &utc));
	day = seconds / DAY_SECONDS;
	text = day_text;
	to = put_part(text.s + strlen("1970-01-01"), 'T', clock / 3600, 2);
	to = put_part(to, ':', clock / 60 % 60, 2);
	to = put_part(to, ':', clock % 60, 2);
	to = put_part(to, '.', ns % RSCOPE_SECOND / 1000, 6);
	memcpy(to, "Z", sizeof("Z"));
	return text;
}

bool rscope_time_parse(const char *text, uint64_t *ns)
{
	struct tm fields = { .tm_isdst = -1 }, zone = { 0 };
	const char *rest = strptime(text, "%Y-%m-%d", &fields);
	double fraction = 0;
	time_t seconds;
	char *end;
	int day;

	if (rest && (*rest == 'T' || *rest == ' '))
		rest = strptime(rest + 1, "%H:%M", &fields);
	if (rest && *rest == ':')
		rest = strptime(rest + 1, "%S", &fields);
	if (rest && *rest == '.') {
		fraction = strtod(rest, &end);
		rest = end;
	}
	if (!rest || fraction > 1)
		return false;
	day = fields.tm_mday;
	if (*rest) {
		rest = strptime(rest, "%z", &zone);
		seconds = timegm(&fields) - zone.tm_gmtoff;
	} else {
		seconds = mktime(&fields);
	}
	*ns = seconds * RSCOPE_SECOND + llround(fraction * 1e9);
	/* The 31st of a short month has been turned into a day of the next. */
	return rest && !*rest && seconds >= 0 && seconds < RSCOPE_MAX_SECONDS &&
	       fields.tm_mday == day;
}

struct rscope_text rscope_count_text(uint64_t count, const char *noun)
{
	const char *plural = noun[strlen(noun) - 1] == 's' ? "es" : "s";
	struct rscope_text text;

	snprintf(text.s, sizeof(text.s), "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : plural);
	return text;
}

static locale_t utf8;

static void load_utf8(void)
{
	utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

void rscope_defuse(char *text)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	locale_t previous;

	pthread_once(&once, load_utf8);
	previous = uselocale(utf8);
	for (size_t left = strlen(text), length; left; text += length, left -= length) {
		mbstate_t state = { 0 };
		wchar_t character;

		length = mbrtowc(&character, text, left, &state);
		if (length > left || !iswprint(character)) {
			*text = '?';
			length = 1;
		}
	}
	uselocale(previous);
}
