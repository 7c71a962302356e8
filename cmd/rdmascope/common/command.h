/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What a subcommand is, and the settings that its command line gives it. */
#pragma once

#include "control/controller.h"
#include "format/files.h"
#include "format/format.h"
#include "log.h"
#include "probe/prober.h"
#include "proto/control.h"
#include "source/source.h"

enum exit_status {
	EXIT_REFUSED = 1,
	EXIT_USAGE = 2,
	EXIT_FINDINGS = 3,
};

/* Which options a command takes. */
enum option_set {
	FOR_ALL = 1 << 0,
	FOR_FLOWS = 1 << 1,
	FOR_INTERFACES = 1 << 2,
	FOR_HOOKS = 1 << 3,
	FOR_SYSFS = 1 << 4,
	FOR_EITHER_SOURCE = 1 << 5, /* this host, or files given with -r */
	FOR_JSON = 1 << 6,
	FOR_REPORTS = 1 << 7,
	FOR_WATCH = 1 << 8,
	FOR_TOP = 1 << 9,
	FOR_AGENT = 1 << 10,
	FOR_DOCTOR = 1 << 11,
	FOR_LIMIT = 1 << 12,
	FOR_RUN = 1 << 13,
	FOR_GROUP = 1 << 14,
	FOR_READ = 1 << 15,
	FOR_TRACE = 1 << 16,
	FOR_PROBE = 1 << 17,
};

#define FOR_LIVE (FOR_FLOWS | FOR_INTERFACES | FOR_HOOKS | FOR_SYSFS)

/* What 'group create' is told. */
struct new_group {
	struct rscope_group_plan plan;
	struct rscope_addr src;
	uint32_t qpn;
	uint32_t buffers; /* members that were given one */
	bool has_psn;
	bool described; /* by any option at all */
};

typedef RSCOPE_LIST(const char *) name_list;

/* What 'probe' is told. */
struct probe_settings {
	name_list hosts;
	const char *host_file;
	const char *like;
	const char *device;
	struct rscope_likeness given; /* by options, which go before a job's */
	uint16_t port_count;
	bool listens;
};

/* What the agent is told about saving packets. */
struct packet_settings {
	const char *folder; /* NULL saves none */
	uint64_t ring_bytes;
	unsigned int keep;
};

struct settings {
	const struct command *command;
	int argc;
	char **argv;
	RSCOPE_LIST(char *) texts; /* from the configuration file */
	struct rscope_source_options source;
	name_list interfaces;
	name_list files;
	const char *action;  /* of 'limit' or 'group' */
	const char *subject; /* of the action of 'group' */
	char **program;	     /* of 'run' or 'trace', with its arguments */
	uint64_t duration_ns;
	uint64_t interval_ns;
	const char *prometheus_path;
	const char *http_address;
	const char *jsonl_path;
	const char *csv_path;
	const char *output_path;
	const char *html_path;
	const char *write_path;
	const char *config_path;
	const char *socket_path; /* NULL for the default */
	const char *group;
	uint64_t finding_timeout_ns;
	uint64_t frames; /* of top's batch mode */
	struct rscope_journal_limits journal;
	uint32_t listed_flows;
	struct rscope_prometheus_options prometheus;
	struct rscope_prefix peer;
	struct rscope_control_options control;
	struct rscope_limit_request limit;
	struct new_group new_group;
	struct probe_settings probe;
	struct packet_settings packets;
	enum rscope_severity fail_on; /* RSCOPE_INFO for never */
	bool controls;
	bool answers_probes;
	bool holds_posts;
	bool json;
	bool batch;
	bool no_agent;
	bool everything;
	bool wants_help;
};

static inline bool has_outputs(const struct settings *settings)
{
	return settings->packets.folder || settings->prometheus_path || settings->http_address ||
	       settings->jsonl_path || settings->csv_path;
}

struct command {
	const char *name;
	const char *synopsis;
	const char *summary;
	const char *examples;
	unsigned int options;
	uint64_t interval_ns;
	int (*run)(struct settings *settings); /* returns the exit status */
};

/* 'trace' has a page too, but no packets. */
static inline bool wants_excerpts(const struct settings *settings)
{
	return settings->write_path ||
	       (settings->html_path && !(settings->command->options & FOR_TRACE));
}

extern const struct command read_command, watch_command, top_command, agent_command, doctor_command,
	detach_command, limit_command, group_command, run_command, trace_command, probe_command,
	calibrate_command;

/* Returns 0, or a negative errno with the error worded. Free the settings either way. */
int parse_options(const struct command *command, int argc, char **argv, struct settings *settings,
		  struct rscope_error *error);
void free_settings(struct settings *settings);
void print_help(const struct command *command);

/* Prints the error as the program's one line, and returns @status. */
int complain(const struct rscope_error *error, enum exit_status status);

/* Returns the exit status, having complained if standard output could not be written. */
int flush_output(void);
