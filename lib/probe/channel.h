/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The TCP connection between a prober and a listener. Nothing here waits without a limit. */
#pragma once

#include <sys/socket.h>

#include "proto/peer.h"
#include "proto/probe.h"
#include "util/error.h"

/* Each returns 0 or a negative errno: -ETIMEDOUT, or -ECONNRESET if the other end has gone. */
int rscope_send_message(int fd, const void *message, size_t size, uint64_t patience_ns);
int rscope_receive_message(int fd, void *message, size_t size, uint64_t patience_ns);

/* Whether @fd became ready for @events by @deadline_ns, on the monotonic clock. */
bool rscope_await_fd(int fd, short events, uint64_t deadline_ns);

void rscope_sleep(uint64_t ns);

/* A socket whose segments are small enough to pass a path that drops large packets. */
int rscope_channel_socket(int family);

/* These two have all zeroes for a family that is not IP. */
struct rscope_addr rscope_socket_address(const struct sockaddr_storage *socket);
struct rscope_addr rscope_channel_peer(int fd);

void rscope_prove(const struct rscope_peer_key *key, const struct rscope_probe_greeting *greeting,
		  struct rscope_probe_proof *proof);

/*
 * Connects to the listener at @target, waits while it is busy, and takes its description. @key may
 * be NULL. Returns the socket, or a negative errno with the error worded.
 */
int rscope_dial_listener(const char *target, uint16_t port, const struct rscope_peer_key *key,
			 struct rscope_probe_description *description, struct rscope_error *error);
