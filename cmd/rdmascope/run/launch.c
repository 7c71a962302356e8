// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "launch.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../common/log.h"
#include "datapath/wire/base.h"

/* As in the shell. */
enum {
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127
};

/* From this program's folder: in a build, and where 'make install' puts it. */
static const char *const library_folders[] = { ".", "../lib/rdmascope" };

int find_library(const char *library, char folder[PATH_MAX], struct rscope_error *error)
{
	char own[PATH_MAX], path[2 * PATH_MAX];

	if (!realpath("/proc/self/exe", own))
		return rscope_fail(error, errno,
				   "cannot find this program's file: %m; mount /proc");
	*strrchr(own, '/') = '\0';
	for (size_t i = 0; i < RSCOPE_ARRAY_SIZE(library_folders); i++) {
		snprintf(path, sizeof(path), "%s/%s/%s", own, library_folders[i], library);
		if (access(path, R_OK))
			continue;
		*strrchr(path, '/') = '\0';
		if (realpath(path, folder))
			return 0;
	}
	return rscope_fail(error, ENOENT, "%s is in neither %s nor %s/%s; install rdmascope again",
			   library, own, own, library_folders[1]);
}

/* What the variable has stays first: a sanitizer's runtime, for one, insists on that. */
int append_to_variable(const char *variable, const char *separator, const char *item,
		       struct rscope_error *error)
{
	const char *before = getenv(variable) ?: "";
	char *value;
	int failed = asprintf(&value, "%s%s%s", before, *before ? separator : "", item) < 0;

	if (!failed) {
		failed = setenv(variable, value, 1);
		free(value);
	}
	return failed ? rscope_fail(error, ENOMEM, "cannot set %s: %m; free some memory", variable)
		      : 0;
}

/* The loader has no quoting. It splits LD_PRELOAD at spaces too, but not its search path. */
int preload_library(const char *library, struct rscope_error *error)
{
	char folder[PATH_MAX], path[PATH_MAX + NAME_MAX];
	int err = find_library(library, folder, error);

	if (err)
		return err;
	if (strpbrk(folder, ":;$"))
		return rscope_fail(
			error, EINVAL,
			"nothing can be preloaded from %s; install rdmascope in a folder "
			"with no ':', ';' or '$' in its path",
			folder);
	if (strchr(folder, ' '))
		return append_to_variable("LD_LIBRARY_PATH", ":", folder, error)
			       ?: append_to_variable("LD_PRELOAD", ":", library, error);
	snprintf(path, sizeof(path), "%s/%s", folder, library);
	return append_to_variable("LD_PRELOAD", ":", path, error);
}

int tell_not_run(const char *program, int err)
{
	tell("cannot run %s: %s; check %s", program, strerror(err),
	     err == ENOENT ? "its name and PATH" : "that it is an executable file");
	return err == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
