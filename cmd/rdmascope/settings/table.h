/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Every option, once. The command line, the help and the configuration file all come from here. */
#pragma once

#include "../common/command.h"
#include "options/parser.h"

/* The kernel's tables are allocated up front; a capture's grow as flows appear. */
#define LIVE_FLOWS 16384
#define CAPTURE_FLOWS 262144
#define MOST_FLOWS 1048576
#define IDLE_SECONDS 60
#define MAX_SERIES 10000
#define MAX_MEBIBYTES 100
#define RING_MEBIBYTES 32
#define KEPT_PACKET_FILES 64
#define KEPT_FILES 5
#define LISTED_FLOWS 64
#define FINDING_SECONDS 60
#define AGENT_GROUP "rdmascope"
#define CONFIG_PATH "/etc/rdmascope/rdmascope.conf"
#define SYSFS "/sys"
#define ACK_TIMEOUT 14
#define PEER_PORT 47910
#define PROBED_PORTS 64

/* Gives @parser the options of @command. @settings may be NULL if none will be applied. */
void open_parser(struct option_parser *parser, const struct command *command,
		 struct settings *settings);

/* Applies a file's keys, but not those that @parser was given. Returns 0 or a negative errno. */
int read_config(const char *path, const struct option_parser *parser, struct rscope_error *error);
