// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Writes checks down. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "doctor/checks.h"

void rscope_exam_say(struct rscope_exam *exam, const char *id, enum rscope_verdict verdict,
		     const char *format, ...)
{
	struct rscope_check *check = rscope_list_add(&exam->checkup->checks);
	va_list arguments;

	if (!check) {
		exam->out_of_memory = true;
		return;
	}
	if (exam->port)
		check->port = rscope_port_text(exam->port);
	check->id = id;
	check->verdict = verdict;
	va_start(arguments, format);
	vsnprintf(check->text, sizeof(check->text), format, arguments);
	va_end(arguments);
	rscope_defuse(check->text);
}

static struct rscope_check *last_check(const struct rscope_exam *exam)
{
	return exam->out_of_memory ? NULL
				   : &exam->checkup->checks.items[exam->checkup->checks.count - 1];
}

void rscope_exam_value(struct rscope_exam *exam, const char *format, ...)
{
	struct rscope_check *check = last_check(exam);
	va_list arguments;

	if (!check)
		return;
	va_start(arguments, format);
	vsnprintf(check->value, sizeof(check->value), format, arguments);
	va_end(arguments);
	rscope_defuse(check->value);
}

void rscope_exam_fix(struct rscope_exam *exam, const char *format, ...)
{
	struct rscope_check *check = last_check(exam);
	va_list arguments;

	if (!check)
		return;
	va_start(arguments, format);
	if (vsnprintf(check->fix, sizeof(check->fix), format, arguments) >= (int)sizeof(check->fix))
		*check->fix = '\0';
	va_end(arguments);
	rscope_defuse(check->fix);
}

struct rscope_word rscope_quoted(const char *name)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789_-.";
	bool quote = !*name || name[strspn(name, plain)];
	struct rscope_word word = { "" };
	char *end = stpcpy(word.s, quote ? "'" : "");

	for (size_t i = 0; name[i] && i < RSCOPE_DEVICE_NAME; i++) {
		if (name[i] == '\'')
			end = stpcpy(end, "'\\'");
		*end++ = name[i];
	}
	if (quote)
		*end = '\'';
	return word;
}
