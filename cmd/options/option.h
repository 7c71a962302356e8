/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* An option, as a row of a table: its name, the type and bounds of its value, and where that goes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct option_spec;

/* Reads @text into @target. Returns false if it will not do. */
typedef bool option_taker(const struct option_spec *spec, void *target, const char *text);

struct option_spec {
	const char *name;
	uint64_t sets;	   /* the program's own bits, for the commands or roles that take it */
	const char *value; /* its name in the help; NULL for a flag */
	option_taker *take;
	struct {
		void *variable;
		size_t offset; /* in the settings, if there is no variable */
		size_t size;
	} target;
	uint64_t lowest; /* the bounds are inclusive */
	uint64_t highest;
	const char *help;
	const char *wants; /* completes "--name wants ..." when take() refuses */
	char letter;
	bool is_list;	     /* giving it again adds to it */
	bool takes_operands; /* those that follow it are more of its values */
};

/* An option's target. One that has none gets the whole of the settings. */
#define INTO(name) .target = { .variable = &(name), .size = sizeof(name) }
#define INTO_FIELD(type, field) \
	.target = { .offset = offsetof(type, field), .size = sizeof(((type *)0)->field) }

option_taker take_flag; /* into a bool */
option_taker take_text; /* into a const char *; it may not be empty */

/* These go into an unsigned integer of 16 bits or more. options/values.h has their forms. */
option_taker take_number, take_size, take_duration, take_rate;

/* The same, for one of the value's names, "a|b|c". The first is the lowest number. */
option_taker take_choice;

bool apply_option(const struct option_spec *spec, void *settings, const char *text);

/* Prints its line of the help, without the newline. */
void print_option(const struct option_spec *spec);
