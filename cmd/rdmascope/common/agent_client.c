// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "agent_client.h"

#include <unistd.h>

int act_through_agent(action *act, const struct settings *settings)
{
	const char *path = rscope_control_path(settings->control.socket_path);
	int fd = rscope_control_dial(path), status;

	if (fd < 0) {
		tell("no agent takes requests at %s (%s); start 'rdmascope agent --control'", path,
		     strerror(-fd));
		return EXIT_REFUSED;
	}
	status = act(fd, settings);
	close(fd);
	return status;
}

int fetch_rows(int fd, enum rscope_request_kind request, enum rscope_throttle_kind kind,
	       struct rscope_control *control, struct rscope_reply *reply)
{
	struct rscope_request next = { .kind = request, .room = { 0 } };
	__u32 *index = request == RSCOPE_GET_LIMIT ? &next.limit.index : &next.index;
	int err;

	for (; !(err = rscope_control_ask(fd, &next, -1, reply)); ++*index) {
		void *item = rscope_throttle_add(control, kind);
		struct rscope_error error;

		if (!item) {
			err = rscope_out_of_memory(&error);
			snprintf(reply->text, sizeof(reply->text), "%.511s", error.text);
			break;
		}
		memcpy(item, reply->room, rscope_throttle_classes[kind].item_size);
	}
	return err == -ENOENT ? 0 : err;
}

int refused(const struct rscope_reply *reply)
{
	tell("%s", reply->text);
	return EXIT_REFUSED;
}

action *wrong_options(const struct settings *settings, const char *usage,
		      struct rscope_error *error)
{
	rscope_fail(error, EINVAL, "those options do not fit. Usage: rdmascope %s %s",
		    settings->command->name, usage);
	return NULL;
}

int finish_output(int err)
{
	struct rscope_error error;

	if (!err)
		return flush_output();
	rscope_out_of_memory(&error);
	return complain(&error, EXIT_REFUSED);
}
