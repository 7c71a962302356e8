// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/agent.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "verbs/last_error.h"

void *rscope_make_shared(const char *name, size_t size, int *fd)
{
	void *memory = MAP_FAILED;

	*fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (*fd >= 0 && !ftruncate(*fd, (off_t)size) &&
	    !fcntl(*fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, *fd, 0);
	if (memory != MAP_FAILED)
		return memory;
	rscope_lack("shared memory");
	return NULL;
}

static int make_accounts(struct rscope_agent *agent)
{
	agent->sharing = (struct rscope_registration){
		.request.kind = RSCOPE_SHARE_ACCOUNTS,
		.required = true,
	};
	agent->accounts = rscope_make_shared("rdmascope-accounts", sizeof(*agent->accounts),
					     &agent->sharing.passed);
	return agent->accounts ? 0 : errno;
}

static void release(struct rscope_agent *agent)
{
	if (agent->accounts)
		munmap(agent->accounts, sizeof(*agent->accounts));
	if (agent->sharing.passed >= 0)
		close(agent->sharing.passed);
	free(agent);
}

static int review(void *agent)
{
	return rscope_review_credits(agent);
}

struct rscope_agent *rscope_open_agent(const char *path)
{
	struct rscope_agent *agent = calloc(1, sizeof(*agent));
	int err;

	if (!agent) {
		rscope_lack("a handle");
		return NULL;
	}
	pthread_mutex_init(&agent->lock, NULL);
	err = make_accounts(agent);
	if (!err)
		err = rscope_session_open(rscope_control_path(path), &agent->sharing, review, agent,
					  &agent->session);
	if (!err)
		return agent;
	release(agent);
	errno = err;
	return NULL;
}

int rscope_close_agent(struct rscope_agent *agent)
{
	int err = rscope_session_close(agent->session);

	if (!err)
		release(agent);
	return err;
}

int rscope_check_not_inherited(const struct rscope_agent *agent)
{
	if (!rscope_session_inherited(agent->session))
		return 0;
	return rscope_refuse(EBADF, "the agent's handle is the parent process's; call "
				    "rscope_open_agent() again after fork()");
}

/* In rotation: an agent that stalled through a withdrawal may yet write to the old account. */
int rscope_take_account(struct rscope_agent *agent, __u32 *index)
{
	unsigned int first = rscope_load(&agent->next_account);

	for (unsigned int tried = 0; tried < RSCOPE_MAX_ACCOUNTS; tried++) {
		*index = (first + tried) % RSCOPE_MAX_ACCOUNTS;
		if (!__atomic_test_and_set(&agent->taken[*index], __ATOMIC_ACQUIRE)) {
			rscope_store(&agent->next_account, *index + 1);
			memset(&agent->accounts->all[*index], 0, sizeof(struct rscope_account));
			return 0;
		}
	}
	return rscope_refuse(ENOSPC,
			     "%d QPs have credits, which is all that one connection to the agent "
			     "holds; close some, or open another",
			     RSCOPE_MAX_ACCOUNTS);
}

void rscope_free_account(struct rscope_agent *agent, __u32 index)
{
	__atomic_clear(&agent->taken[index], __ATOMIC_RELEASE);
}
