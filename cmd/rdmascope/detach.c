// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include <errno.h>
#include <net/if.h>
#include <string.h>

#include "common/command.h"
#include "control/rate/fq.h"
#include "net/neighbour.h"
#include "net/tc.h"

static int detach_from(const char *name, bool *found, struct rscope_error *error)
{
	struct rscope_tc_census census;
	struct rscope_text shown;
	int err = rscope_tc_remove_orphans((int)if_nametoindex(name), &census);
	int restored = err ? 0 : rscope_fq_restore(if_nametoindex(name));

	err = restored < 0 ? restored : err;
	if (!err && !census.in_use)
		*found |= rscope_remove_placeholder_neighbours(if_nametoindex(name), NULL) > 0;
	if (err == -EPERM)
		return rscope_fail(error, EPERM,
				   "no permission to detach from %s; run as root (with sudo)",
				   name);
	if (err)
		return rscope_fail(error, -err,
				   "cannot detach from %s (%s); see 'tc filter show dev %s egress'",
				   name, strerror(-err), name);
	snprintf(shown.s, sizeof(shown.s), "%s", name);
	rscope_defuse(shown.s);
	if (census.removed)
		printf("%s: removed %s\n", shown.s, rscope_count_text(census.removed, "hook").s);
	if (census.in_use)
		printf("%s: left %s of an rdmascope that is running\n", shown.s,
		       rscope_count_text(census.in_use, "hook").s);
	if (restored)
		printf("%s: restored its qdisc\n", shown.s);
	*found |= census.removed || census.in_use || restored;
	return 0;
}

static int detach_from_all(bool *found, struct rscope_error *error)
{
	struct if_nameindex *all = if_nameindex();
	int err = 0;

	if (!all)
		return rscope_fail(error, errno, "cannot list the interfaces: %m");
	for (const struct if_nameindex *each = all; each->if_name && !err; each++)
		err = detach_from(each->if_name, found, error);
	if_freenameindex(all);
	return err;
}

static int run_detach(struct settings *settings)
{
	struct rscope_error error;
	bool found = false;
	int err = rscope_hooks_check(&settings->source.hooks, &error);

	for (size_t i = 0; i < settings->interfaces.count && !err; i++)
		err = detach_from(settings->interfaces.items[i], &found, &error);
	if (!settings->interfaces.count)
		err = detach_from_all(&found, &error);
	if (err)
		return complain(&error, EXIT_REFUSED);
	if (!found)
		puts("No hooks were left behind.");
	return flush_output();
}

const struct command detach_command = {
	.name = "detach",
	.synopsis = "[-i IFACE...]",
	.summary = "Remove the hooks and the qdisc that an rdmascope left behind. Needs root.",
	.examples = "  rdmascope detach\n"
		    "  rdmascope detach -i eth0\n",
	.options = FOR_INTERFACES,
	.run = run_detach,
};
