/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Answers probes, on threads of its own. */
#pragma once

#include "proto/peer.h"
#include "util/error.h"

struct rscope_probe_listener;
struct rscope_probe_verbs;

struct rscope_listener_options {
	const struct rscope_probe_verbs *verbs;
	uint16_t port;
	const struct rscope_peer_key *key; /* NULL to answer anybody. It is copied. */
	void (*tell)(const char *format, ...) __attribute__((format(printf, 1, 2)));
};

int rscope_listen_for_probes(const struct rscope_listener_options *options,
			     struct rscope_probe_listener **listener, struct rscope_error *error);

/* Ends the probes that are under way. @listener may be NULL. */
void rscope_stop_listening(struct rscope_probe_listener *listener);
