/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* The libfabric provider "diwarp": FI_EP_RDM with tagged messages, and FI_EP_DGRAM. */
#pragma once

#include <pthread.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>
#include <rdma/providers/fi_log.h>
#include <rdma/providers/fi_prov.h>
#include <rdmascope-dgram.h>
#include <stdbool.h>
#include <sys/queue.h>

#include "dgram/reliable/rdm.h"
#include "util/hash.h"
#include "util/list.h"

#define DIWARP_QUEUE_SIZE 1024

#define DIWARP_PROMISES \
	(FI_INJECT_COMPLETE | FI_TRANSMIT_COMPLETE | FI_DELIVERY_COMPLETE | FI_MATCH_COMPLETE)

extern struct fi_provider diwarp_provider;

/* libfabric calls through its tables without looking, and keeps its own refusals private. */
ssize_t diwarp_refuse(void);
#define UNSUPPORTED ((void *)diwarp_refuse)
#define OBJECT_OPS(close, bind, control)                                                           \
	{                                                                                          \
		sizeof(struct fi_ops), close, bind, control, UNSUPPORTED, UNSUPPORTED, UNSUPPORTED \
	}

/* Each object starts with its fid, so that one can be cast to the other. */
struct diwarp_domain {
	struct fid_domain fid;
	pthread_mutex_t lock; /* for everything in the domain */
	LIST_HEAD(, diwarp_ep) endpoints;
	unsigned int children;
	size_t address_bytes;
};

struct diwarp_av {
	struct fid_av fid;
	struct diwarp_domain *domain;
	RSCOPE_LIST(union rscope_dgram_address) addresses; /* a removed one has no family */
	struct rscope_hash indexes;			   /* fi_addr_t, by address */
	unsigned int users;
};

/* A send or a receive: among its endpoint's while it is posted, and then in a CQ. */
struct diwarp_operation {
	struct rdm_receive receive;
	TAILQ_ENTRY(diwarp_operation) link;
	struct fi_cq_tagged_entry entry;
	fi_addr_t source;
	size_t excess_bytes;
	int error;
	bool is_silent; /* if it succeeds */
	bool discards;
};

TAILQ_HEAD(diwarp_operations, diwarp_operation);

struct diwarp_cq {
	struct fid_cq fid;
	struct diwarp_domain *domain;
	struct diwarp_operations completed;
	size_t entry_bytes;
	int waiter; /* an epoll set of the endpoints' descriptors and the next; or -1 */
	int signal;
	unsigned int users;
	bool asleep; /* a thread may be waiting on the descriptor */
	bool signalled;
	bool was_just_filled;
};

/* One direction of an endpoint. */
struct diwarp_queue {
	struct diwarp_cq *cq;
	uint64_t default_flags;
	bool is_selective;
};

/* A thread that does a reliable endpoint's work while the application does not poll. */
struct diwarp_minder {
	pthread_t thread;
	int wake_fd; /* -1 until it has started */
	uint64_t polls;
	uint64_t watches_until_ns; /* 0 while it leaves the work to the application */
	bool should_stop;
};

struct diwarp_ep {
	struct fid_ep fid;
	struct diwarp_domain *domain;
	LIST_ENTRY(diwarp_ep) link;
	union rscope_dgram_address address;
	uint64_t caps;
	struct diwarp_av *av;
	struct diwarp_queue tx;
	struct diwarp_queue rx;
	struct diwarp_operations posted;
	/* An rscope_dgram_ah or an rdm_peer for each fi_addr_t, made when it is first used. */
	RSCOPE_LIST(void *) peers;
	bool enabled;
	bool is_reliable;
	struct rscope_dgram_qp *qp; /* unless it is reliable */
	struct rdm_endpoint *rdm;
	struct rdm_owner owner;
	struct diwarp_minder minder;
};

int diwarp_getinfo(uint32_t version, const char *node, const char *service, uint64_t flags,
		   const struct fi_info *hints, struct fi_info **info);
int diwarp_open_fabric(struct fi_fabric_attr *attr, struct fid_fabric **fabric, void *context);
int diwarp_open_av(struct fid_domain *domain, struct fi_av_attr *attr, struct fid_av **av,
		   void *context);
int diwarp_open_cq(struct fid_domain *domain, struct fi_cq_attr *attr, struct fid_cq **cq,
		   void *context);
int diwarp_open_ep(struct fid_domain *domain, struct fi_info *info, struct fid_ep **ep,
		   void *context);

/* Returns 0 if it is safe to sleep on the CQ's descriptor, and -FI_EAGAIN if not. */
int diwarp_cq_trywait(struct diwarp_cq *cq);

/* For work that a sleeping thread has not heard of. The caller holds the lock. */
void diwarp_cq_wake(struct diwarp_cq *cq);

/* The caller of these holds the lock. @flags are the call's, and @kind is for its completion. */
struct diwarp_operation *diwarp_begin(struct diwarp_ep *ep, void *context, uint64_t kind,
				      uint64_t flags);
void diwarp_complete(struct diwarp_ep *ep, struct diwarp_operation *operation, int error);
void diwarp_abandon(struct diwarp_ep *ep, struct diwarp_operation *operation);

/* Returns 0, or why nothing can be posted there, as an errno. */
int diwarp_check_queue(const struct diwarp_ep *ep, const struct diwarp_queue *queue);

/* The same lock. Returns 0 or an errno. */
int diwarp_find_peer(struct diwarp_ep *ep, fi_addr_t index, void **peer);

extern struct fi_ops_msg diwarp_unreliable_ops;
void diwarp_poll_unreliable(struct diwarp_ep *ep);

extern struct fi_ops_msg diwarp_message_ops;
extern struct fi_ops_tagged diwarp_tagged_ops;
extern const struct rdm_owner diwarp_owner;

/* These take a tagged message, or with FI_MSG in @kind an untagged one. */
ssize_t diwarp_send(struct diwarp_ep *ep, const struct fi_msg_tagged *message, uint64_t kind,
		    uint64_t flags);
ssize_t diwarp_receive(struct diwarp_ep *ep, const struct fi_msg_tagged *message, uint64_t kind,
		       uint64_t flags);
ssize_t diwarp_cancel(struct fid *fid, void *context);

/* In diwarp_send()'s flags: it has no completion, as for fi_inject(). */
#define DIWARP_UNREPORTED (1ULL << 63)

int diwarp_start_minder(struct diwarp_ep *ep);
void diwarp_stop_minder(struct diwarp_ep *ep);

/* Under the lock: after the application has polled, and after it has posted. */
void diwarp_relieve_minder(struct diwarp_ep *ep);
void diwarp_alert_minder(struct diwarp_ep *ep);

/* Does nothing unless the process runs Open MPI 4 over an MTL, and that has chosen its PML. */
void diwarp_mend_open_mpi(void);

/* FI_ADDR_NOTAVAIL if it has no such address. */
fi_addr_t diwarp_av_index(const struct diwarp_av *av, const union rscope_dgram_address *address);

/* Copies an IPv4 or IPv6 socket address of at most @room bytes. Returns its size, or 0. */
size_t diwarp_take_address(union rscope_dgram_address *to, const void *from, size_t room);

/* As fi_getname() does: cut to *@room, which gets the whole size. Returns whether it fitted. */
bool diwarp_give_address(void *to, size_t *room, const union rscope_dgram_address *from);

/* A domain closes only when it has no children. Dropping one fails while *@users is not 0. */
void diwarp_adopt(struct diwarp_domain *domain);
int diwarp_drop(struct diwarp_domain *domain, const unsigned int *users);
