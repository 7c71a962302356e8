/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the tables of fields are written with. OF names the struct that a table is about. */
#pragma once

#include "model/schema/field.h"

#define AT(member, kind)                                             \
	.type = RSCOPE_FIELD_##kind, .offset = offsetof(OF, member), \
	.size = sizeof(__typeof__(((OF *)0)->member))

#define NUMBER(member) AT(member, NUMBER)
#define COUNT(member) NUMBER(member), .counts = true
#define OPTIONAL(member) NUMBER(member), .optional = true
#define FLAG(member) AT(member, FLAG)
#define REAL(member) AT(member, REAL)
#define TIME(member) AT(member, TIME)
#define NAME(member, function, count) AT(member, NAME), .name_of = (function), .most = (count)-1
#define TEXT(member) AT(member, TEXT)
#define OPTIONAL_TEXT(member) TEXT(member), .optional = true
#define ADDRESS(member) AT(member, ADDRESS)
#define OBJECT(member, schema) AT(member, OBJECT), .of = &(schema)
#define LIST(member, schema) AT(member, LIST), .of = &(schema)
#define ARRAY(member, schema) AT(member, ARRAY), .of = &(schema)
#define DERIVED(kind, function) .type = RSCOPE_FIELD_##kind, .derive = (function)

/* More fields of the same struct. */
#define PART(schema) .type = RSCOPE_FIELD_OBJECT, .of = &(schema)

#define KNOWN_BY(flag) .known_flag = (offsetof(OF, flag) + 1)

/* A member that only the process which measured it has a use for. */
#define INTERNAL(member)                           \
	{                                          \
		AT(member, TEXT), .internal = true \
	}

#define FIELDS(table) .fields = (table), .count = RSCOPE_ARRAY_SIZE(table), .size = sizeof(OF)

/* A link-level pause has none. */
#define PRIORITY(member)                                                            \
	OPTIONAL(member), .none = RSCOPE_LINK_PAUSE, .most = RSCOPE_PRIORITIES - 1, \
			  .identifies = true

/* Only a report on several hosts has these. */
#define AMONG_HOSTS .omitted = true, .unread = true
#define HOST(member)                                                             \
	{                                                                        \
		"host", AT(member, CONSTANT), AMONG_HOSTS,                       \
			.help = "Among several hosts, the one that recorded it." \
	}
