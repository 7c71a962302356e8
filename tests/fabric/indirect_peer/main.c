// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Reads steps from a file, and more of them at each SIGUSR1: guests' commands have no input. */
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "peer.h"

struct channel channel;
struct rc_device device;
struct ibv_mr *region;
struct link links[MOST_LINKS];

static const char *script_path;

void answer(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
}

void answer_errno(int err)
{
	answer("%s", err ? strerrorname_np(err) : "ok");
	if (err)
		say("%s", rscope_last_error());
}

uint32_t open_link(const uint64_t *numbers)
{
	struct rc_qp *rc = &links[numbers[0]].rc;

	common.mtu = numbers[1];
	rc_create(rc, &device, &channel, QUEUE_LENGTH, QUEUE_LENGTH);
	rc_connect(rc, &channel);
	return rc->qp->qp_num;
}

void post_receives(const uint64_t *numbers)
{
	struct ibv_recv_wr empty = { 0 }, *bad;

	for (uint64_t i = 0; i < numbers[1]; i++)
		rc_check(ibv_post_recv(links[numbers[0]].rc.qp, &empty, &bad), "post a receive");
	answer_errno(0);
}

struct link *link_of(const struct ibv_wc *wc)
{
	for (struct link *link = links; link < links + MOST_LINKS; link++)
		if (link->rc.qp && link->rc.qp->qp_num == wc->qp_num)
			return link;
	return NULL;
}

static void take_step(const struct step *step, char *line)
{
	const char *name = strsep(&line, " \n");
	uint64_t numbers[MOST_NUMBERS];

	for (size_t i = 0; i < MOST_NUMBERS; i++)
		numbers[i] = line ? strtoull(line, &line, 0) : 0;
	while (step->name && strcmp(step->name, name) != 0)
		step++;
	if (!step->name)
		quit(PERF_USAGE, "'%s' is not a step", name);
	step->take(numbers);
	putchar('\n');
}

static int run(void)
{
	FILE *script = script_path ? fopen(script_path, "r") : NULL;
	char line[1024];
	sigset_t more;

	if (!script)
		quit(PERF_USAGE, "give --steps a file that can be read");
	sigemptyset(&more);
	sigaddset(&more, SIGUSR1);
	sigprocmask(SIG_BLOCK, &more, NULL);
	if (common.role == LISTENER)
		channel_accept(&channel, 1);
	else
		channel_connect(&channel, common.hosts[0]);
	rc_open(&device, &channel);
	rc_create_cq(&device, 2 * MOST_LINKS * QUEUE_LENGTH);
	region = rc_allocate(&device, REGION_BYTES);
	if (common.role == LISTENER)
		start_owner();
	say("ready");
	for (;;) {
		sigwaitinfo(&more, NULL);
		clearerr(script);
		while (fgets(line, sizeof(line), script))
			take_step(common.role == LISTENER ? owner_steps : writer_steps, line);
		fflush(stdout);
	}
}

static const struct option_spec options[] = {
	{ "steps", NETWORKED, "FILE", take_text, INTO(script_path),
	  .help = "where the steps are added", .wants = "a path" },
	{ 0 },
};

static const struct benchmark peer = {
	.name = "peer",
	.summary = "Own pointer tables, or write through them, as a test says.",
	.usage = "  indirect-peer --listen|HOST --steps FILE\n",
	.examples = "",
	.options = options,
	.roles = NETWORKED,
	.most_hosts = 1,
	.run = run,
};

int main(int argc, char **argv)
{
	return read_options(&peer, argc, argv) ? run() : 0;
}
