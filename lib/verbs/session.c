// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/session.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "proto/accounts.h"
#include "util/thread.h"
#include "verbs/last_error.h"
#include "verbs/no_agent.h"

#define REDIAL_MS 200

struct rscope_session {
	pid_t owner;
	pthread_t keeper;
	rscope_chore *chore;
	void *context;
	int closing; /* an eventfd */

	pthread_mutex_t lock; /* over what follows, and from each request to its reply */
	int socket;	      /* negative while the agent is away; only the keeper changes it */
	TAILQ_HEAD(, rscope_registration) registrations;

	char path[];
};

static int submit(struct rscope_session *session, struct rscope_registration *registration,
		  struct rscope_reply *reply)
{
	int err = -rscope_control_ask(session->socket, &registration->request, registration->passed,
				      reply);

	rscope_store(&registration->accepted, !err);
	return err;
}

static void hang_up(struct rscope_session *session)
{
	struct rscope_registration *registration;

	if (session->socket < 0)
		return;
	/* A child of fork() may have a copy, which would keep the connection open. */
	shutdown(session->socket, SHUT_RDWR);
	close(session->socket);
	session->socket = -1;
	TAILQ_FOREACH(registration, &session->registrations, link)
		rscope_store(&registration->accepted, false);
}

static int register_all(struct rscope_session *session)
{
	struct rscope_registration *registration;
	struct rscope_reply reply;

	TAILQ_FOREACH(registration, &session->registrations, link) {
		int err = submit(session, registration, &reply);

		/* Otherwise one QP that has failed meanwhile would keep the others out. */
		if (rscope_is_unanswered(err) || (err && registration->required)) {
			hang_up(session);
			return rscope_refuse(err, "%s", reply.text);
		}
	}
	return 0;
}

static int dial(struct rscope_session *session)
{
	int err, fd = rscope_control_dial(session->path);

	if (fd < 0)
		return rscope_refuse(-fd, RSCOPE_NO_AGENT(session->path, -fd));
	pthread_mutex_lock(&session->lock);
	session->socket = fd;
	err = register_all(session);
	pthread_mutex_unlock(&session->lock);
	return err;
}

static void *keep_connected(void *argument)
{
	struct rscope_session *session = argument;

	for (;;) {
		/* Not POLLIN: replies are for the threads that asked. */
		struct pollfd events[] = {
			{ .fd = session->closing, .events = POLLIN },
			{ .fd = session->socket, .events = POLLRDHUP },
		};

		poll(events, RSCOPE_ARRAY_SIZE(events),
		     session->socket < 0 ? REDIAL_MS : session->chore(session->context));
		if (events[0].revents)
			return NULL;
		if (session->socket < 0) {
			dial(session);
		} else if (events[1].revents) {
			pthread_mutex_lock(&session->lock);
			hang_up(session);
			pthread_mutex_unlock(&session->lock);
		}
	}
}

static int start_keeper(struct rscope_session *session)
{
	int err = rscope_start_thread(&session->keeper, keep_connected, session);

	if (err) {
		errno = err;
		return rscope_lack("a thread");
	}
	return 0;
}

static void release(struct rscope_session *session)
{
	if (session->socket >= 0)
		close(session->socket);
	if (session->closing >= 0)
		close(session->closing);
	free(session);
}

int rscope_session_open(const char *path, struct rscope_registration *first, rscope_chore *chore,
			void *context, struct rscope_session **opened)
{
	struct rscope_session *session = calloc(1, sizeof(*session) + strlen(path) + 1);
	int err;

	if (!session)
		return rscope_lack("a connection");
	memcpy(session->path, path, strlen(path) + 1);
	session->owner = getpid();
	session->chore = chore;
	session->context = context;
	session->socket = -1;
	pthread_mutex_init(&session->lock, NULL);
	TAILQ_INIT(&session->registrations);
	TAILQ_INSERT_TAIL(&session->registrations, first, link);

	session->closing = eventfd(0, EFD_CLOEXEC);
	err = session->closing < 0 ? rscope_lack("an eventfd") : dial(session);
	err = err ?: start_keeper(session);
	if (err)
		release(session);
	else
		*opened = session;
	return err;
}

bool rscope_session_inherited(const struct rscope_session *session)
{
	return session->owner != getpid();
}

static bool is_in_use(struct rscope_session *session)
{
	bool in_use;

	pthread_mutex_lock(&session->lock);
	in_use = TAILQ_NEXT(TAILQ_FIRST(&session->registrations), link);
	pthread_mutex_unlock(&session->lock);
	return in_use;
}

int rscope_session_close(struct rscope_session *session)
{
	if (!rscope_session_inherited(session)) {
		if (is_in_use(session))
			return rscope_refuse(EBUSY, "the agent's handle is in use; first close "
						    "what was opened through it");
		eventfd_write(session->closing, 1);
		pthread_join(session->keeper, NULL);
		hang_up(session);
	}
	release(session);
	return 0;
}

static int note_absence(const struct rscope_session *session, struct rscope_reply *reply)
{
	snprintf(reply->text, sizeof(reply->text), RSCOPE_NO_AGENT(session->path, EPIPE));
	return EPIPE;
}

static int add(struct rscope_session *session, struct rscope_registration *registration,
	       bool may_wait)
{
	struct rscope_reply reply;
	int err;

	registration->accepted = false;
	pthread_mutex_lock(&session->lock);
	err = session->socket < 0 ? note_absence(session, &reply)
				  : submit(session, registration, &reply);
	if (may_wait && rscope_is_unanswered(err))
		err = 0;
	if (!err)
		TAILQ_INSERT_TAIL(&session->registrations, registration, link);
	pthread_mutex_unlock(&session->lock);
	return err ? rscope_refuse(err, "%s", reply.text) : 0;
}

int rscope_session_register(struct rscope_session *session,
			    struct rscope_registration *registration)
{
	return add(session, registration, true);
}

int rscope_session_register_now(struct rscope_session *session,
				struct rscope_registration *registration)
{
	return add(session, registration, false);
}

bool rscope_session_holds(struct rscope_session *session,
			  const struct rscope_registration *registration)
{
	bool holds;

	pthread_mutex_lock(&session->lock);
	holds = registration->accepted;
	pthread_mutex_unlock(&session->lock);
	return holds;
}

int rscope_session_ask(struct rscope_session *session, struct rscope_request *request)
{
	struct rscope_reply reply;
	int err;

	pthread_mutex_lock(&session->lock);
	err = session->socket < 0 ? note_absence(session, &reply)
				  : -rscope_control_ask(session->socket, request, -1, &reply);
	pthread_mutex_unlock(&session->lock);
	return err ? rscope_refuse(err, "%s", reply.text) : 0;
}

int rscope_session_fetch(struct rscope_session *session, struct rscope_request *request, int *fd)
{
	struct rscope_reply reply;
	int err;

	*fd = -1;
	pthread_mutex_lock(&session->lock);
	err = session->socket < 0 ? note_absence(session, &reply)
				  : -rscope_control_fetch(session->socket, request, &reply, fd);
	pthread_mutex_unlock(&session->lock);
	if (!err && *fd < 0)
		return rscope_refuse(EMFILE, "the agent's descriptor did not arrive; check the "
					     "process's limit with 'ulimit -n'");
	if (err && *fd >= 0)
		close(*fd);
	return err ? rscope_refuse(err, "%s", reply.text) : 0;
}

void rscope_session_unregister(struct rscope_session *session,
			       struct rscope_registration *registration,
			       struct rscope_request *undo)
{
	struct rscope_reply reply;

	if (rscope_session_inherited(session))
		return;
	pthread_mutex_lock(&session->lock);
	TAILQ_REMOVE(&session->registrations, registration, link);
	/* If this fails, the agent has dropped it already, or will with the connection. */
	if (registration->accepted)
		rscope_control_ask(session->socket, undo, -1, &reply);
	pthread_mutex_unlock(&session->lock);
}
