// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/agent_client.h"
#include "format/text/groups.h"
#include "options/values.h"
#include "util/clock.h"

/* The agent gives a group up well before this, unless it has died. */
#define PATIENCE_NS (10 * RSCOPE_SECOND)
#define POLL_US 2000

static int ask(int fd, enum rscope_request_kind kind, uint32_t index, struct rscope_reply *reply)
{
	struct rscope_request request = { .kind = kind, .room = { 0 } };

	request.index = index;
	return rscope_control_ask(fd, &request, -1, reply);
}

static uint32_t await_outcome(const struct rscope_group_page *page)
{
	uint64_t deadline_ns = rscope_clock(CLOCK_MONOTONIC) + PATIENCE_NS;
	uint32_t stage;

	while ((stage = __atomic_load_n(&page->stage, __ATOMIC_ACQUIRE)) < RSCOPE_GROUP_OPEN &&
	       rscope_clock(CLOCK_MONOTONIC) < deadline_ns)
		usleep(POLL_US);
	return stage;
}

static int create_in(int fd, const struct settings *settings, struct rscope_group_page *page,
		     int page_fd)
{
	struct rscope_request request = { .kind = RSCOPE_CREATE_GROUP, .room = { 0 } };
	struct rscope_reply reply;

	page->plan = settings->new_group.plan;
	page->plan.flags |= RSCOPE_PLAN_LASTS;
	request.enrolment.qpn = settings->new_group.qpn;
	request.enrolment.peer = settings->new_group.src;
	if (rscope_control_ask(fd, &request, page_fd, &reply))
		return refused(&reply);
	if (await_outcome(page) == RSCOPE_GROUP_OPEN)
		return finish_output(rscope_write_new_group(stdout, page, settings->json));
	tell("the group did not open: %.255s",
	     *page->cause ? page->cause : "the agent has stopped answering; restart it");
	ask(fd, RSCOPE_DELETE_GROUP, page->id, &reply);
	return EXIT_REFUSED;
}

static int create(int fd, const struct settings *settings)
{
	int page_fd = memfd_create("rdmascope-group", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct rscope_group_page *page = MAP_FAILED;
	int status = EXIT_REFUSED;

	if (page_fd >= 0 && !ftruncate(page_fd, sizeof(*page)) &&
	    !fcntl(page_fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW))
		page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED, page_fd, 0);
	if (page == MAP_FAILED) {
		tell("cannot make memory to share with the agent: %m; check 'ulimit -a'");
	} else {
		status = create_in(fd, settings, page, page_fd);
		munmap(page, sizeof(*page));
	}
	if (page_fd >= 0)
		close(page_fd);
	return status;
}

static int delete_group(int fd, const struct settings *settings)
{
	struct rscope_reply reply;
	uint64_t id;

	parse_number(settings->subject, 1, UINT32_MAX, &id);
	return ask(fd, RSCOPE_DELETE_GROUP, id, &reply) ? refused(&reply) : 0;
}

static int list(int fd, const struct settings *settings)
{
	struct rscope_control control = { 0 };
	struct rscope_reply reply;
	int status;

	if (fetch_rows(fd, RSCOPE_GET_GROUP, RSCOPE_THROTTLE_GROUP, &control, &reply) ||
	    fetch_rows(fd, RSCOPE_GET_MEMBER, RSCOPE_THROTTLE_MEMBER, &control, &reply)) {
		rscope_control_free(&control);
		return refused(&reply);
	}
	if (*reply.text)
		tell("warning: %s", reply.text);
	rscope_list_for_each(group, &control.groups) {
		group->cause[sizeof(group->cause) - 1] = '\0';
		rscope_defuse(group->cause);
	}
	status = finish_output(rscope_write_groups(stdout, &control, settings->json));
	rscope_control_free(&control);
	return status;
}

static action *choose_create(const struct settings *settings, struct rscope_error *error)
{
	const struct new_group *group = &settings->new_group;

	if (settings->subject || !group->qpn || !group->has_psn || !group->plan.member_count ||
	    (rscope_addr_is_unspecified(&group->plan.address) &&
	     rscope_addr_is_unspecified(&group->plan.replicator)))
		return wrong_options(
			settings,
			"create --qpn N --psn N --dst ADDR|--switch ADDR --member ADDR,QPN,PSN[,RKEY,VA,BYTES][@VIA]...",
			error);
	if (!group->buffers || group->buffers == group->plan.member_count)
		return create;
	rscope_fail(
		error, EINVAL,
		"a WRITE goes to every member; give RKEY,VA,BYTES for all of them, or for none");
	return NULL;
}

/* Returns NULL, having worded the error, if the options do not go with the action. */
static action *choose(const struct settings *settings, struct rscope_error *error)
{
	bool has_terms = settings->new_group.described;
	const char *name = settings->action ?: "";
	uint64_t id;

	if (!strcmp(name, "create"))
		return choose_create(settings, error);
	if (!strcmp(name, "list"))
		return has_terms || settings->subject
			       ? wrong_options(settings, "list [--json]", error)
			       : list;
	if (strcmp(name, "delete") != 0) {
		rscope_fail(error, EINVAL,
			    "say create, list or delete; see 'rdmascope group --help'");
		return NULL;
	}
	if (has_terms || settings->json ||
	    !parse_number(settings->subject ?: "", 1, UINT32_MAX, &id))
		return wrong_options(settings, "delete ID, with an id from 'rdmascope group list'",
				     error);
	return delete_group;
}

static int run_group(struct settings *settings)
{
	struct rscope_error error;
	action *act = choose(settings, &error);

	return act ? act_through_agent(act, settings) : complain(&error, EXIT_USAGE);
}

const struct command group_command = {
	.name = "group",
	.synopsis = "create|list|delete [ID] [OPTION...]",
	.summary = "Replicate one RC QP's writes and sends to several. Needs 'agent --control'.",
	.examples = "  rdmascope group create --qpn 17 --psn 0 --dst 192.0.2.240 \\\n"
		    "      --member 192.0.2.2,21,500 --member 192.0.2.3,34,9000\n"
		    "  rdmascope group create --qpn 17 --psn 0 --switch 192.0.2.254 --evict \\\n"
		    "      --member 192.0.2.2,21,500,0x1a2b,0x7f0000000000,1M \\\n"
		    "      --member 198.51.100.3,34,9000,0x3c4d,0x7e0000000000,1M@198.51.100.254\n"
		    "  rdmascope group list\n"
		    "  rdmascope group delete 4711\n",
	.options = FOR_GROUP | FOR_JSON,
	.run = run_group,
};
