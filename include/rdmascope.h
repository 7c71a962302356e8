/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * librdmascope: rdmascope's controls, on an application's own verbs objects. See librdmascope(7).
 *
 * As in libibverbs, a call that makes something returns NULL and sets errno, and the others return
 * 0 or an errno. rscope_last_error() then has the cause and the remedy.
 */
#ifndef RDMASCOPE_H
#define RDMASCOPE_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Why the calling thread's latest failed call failed, in one line. */
const char *rscope_last_error(void);

/* A connection to this host's 'rdmascope agent --control'. It is made again if that restarts. */
struct rscope_agent;

/* @path is the control socket. NULL means $RDMASCOPE_CONTROL_SOCKET, or else the default. */
struct rscope_agent *rscope_open_agent(const char *path);

/* EBUSY while something that was opened through it is still open. */
int rscope_close_agent(struct rscope_agent *agent);

/* One QP's part in cache-aware rate control. */
struct rscope_credits;

enum rscope_credits_flags {
	/* SENDs and WRITEs with an immediate that arrive use credits, until they are returned. */
	RSCOPE_CREDITS_RECEIVE = 1 << 0,
	/* So do plain WRITEs. It implies RSCOPE_CREDITS_RECEIVE. */
	RSCOPE_CREDITS_RECEIVE_WRITES = 1 << 1,
	/* The application calls rscope_take_credits() before each post. */
	RSCOPE_CREDITS_SEND = 1 << 2,
};

/* @qp is an RC QP on RoCEv2 that has reached RTR. Close this before destroying the QP. */
struct rscope_credits *rscope_open_credits(struct rscope_agent *agent, struct ibv_qp *qp,
					   unsigned int flags);
/* The same, for drivers that do not tell a QP's peer. @path is the ah_attr that took it to RTR. */
struct rscope_credits *rscope_open_credits_on(struct rscope_agent *agent, struct ibv_qp *qp,
					      const struct ibv_ah_attr *path, unsigned int flags);
int rscope_close_credits(struct rscope_credits *credits);

/*
 * Says that @bytes of what arrived have been processed. It costs a few stores, and never blocks.
 * One thread at a time may call it on each handle.
 */
void rscope_return_credits(struct rscope_credits *credits, size_t bytes);

enum rscope_take_flags {
	RSCOPE_TAKE_NOWAIT = 1 << 0, /* EAGAIN in place of waiting */
};

/*
 * Waits, for a tenth of a second at most, until the receiver's grant allows a post of @bytes. One
 * One thread at a time may call it on each handle.
 */
int rscope_take_credits(struct rscope_credits *credits, enum ibv_wr_opcode opcode, size_t bytes,
			unsigned int flags);

/* Indirect writes: a client writes to wherever a pointer in the server's table points. */

enum rscope_indirect_method {
	RSCOPE_INDIRECT_AUTO, /* offload if it can be had, or else rpc */
	RSCOPE_INDIRECT_OFFLOAD,
	RSCOPE_INDIRECT_WINDOW,
	RSCOPE_INDIRECT_READ_WRITE,
	RSCOPE_INDIRECT_RPC,
};

/* "auto", "offload", "window", "read-write" or "rpc"; NULL for any other value. */
const char *rscope_indirect_method_str(enum rscope_indirect_method method);

/* The server's pointers into one memory region. Any thread may make any call on it. */
struct rscope_pointer_table;

/* Its pointers start out null. With no @agent, there is no offload. */
struct rscope_pointer_table *rscope_create_table(struct rscope_agent *agent, struct ibv_mr *mr,
						 uint32_t slots);

/* EBUSY while it is on offer. */
int rscope_destroy_table(struct rscope_pointer_table *table);

struct rscope_buffer {
	void *addr; /* NULL for a null pointer */
	size_t length;
};

/* Points @slot at part of the region, or with NULL at nothing. Writes may still land in the old. */
int rscope_set_pointer(struct rscope_pointer_table *table, uint32_t slot, void *addr,
		       size_t length);
int rscope_swap_pointer(struct rscope_pointer_table *table, uint32_t slot, void *addr,
			size_t length, struct rscope_buffer *old);

enum rscope_retire_flags {
	/* At the timeout, fail both ends of each QP that is still waited for, and so succeed. */
	RSCOPE_RETIRE_DISCONNECT = 1 << 0,
};

/*
 * Returns 0 once no write can land in any buffer that a pointer left before this call. After
 * ETIMEDOUT, one still may. A negative @timeout_ms is none.
 */
int rscope_retire_buffers(struct rscope_pointer_table *table, int timeout_ms, unsigned int flags);

/*
 * The same for an event loop. A ticket stands for the buffers that pointers have left so far. Call
 * rscope_poll_retiring(), which never sleeps, whenever the descriptor is readable. It gives the
 * highest ticket that has been retired; the timeout is for how long that may stand still.
 */
uint64_t rscope_start_retiring(struct rscope_pointer_table *table);
int rscope_retiring_fd(struct rscope_pointer_table *table); /* or -1 */
int rscope_poll_retiring(struct rscope_pointer_table *table, int timeout_ms, unsigned int flags,
			 uint64_t *retired);

/* Gives each QP that retiring has disconnected and whose offer stands, once; and then NULL. */
struct ibv_qp *rscope_next_disconnected(struct rscope_pointer_table *table);

/* All that a client needs. Send it as it is, by any means: it has a version and a byte order. */
struct rscope_table_description {
	uint8_t bytes[128];
};

/* A table, as the peer of one QP can reach it. */
struct rscope_table_offer;

/* @qp is an RC QP in the region's PD that has reached RTS. Revoke this before resetting it. */
struct rscope_table_offer *rscope_offer_table(struct rscope_pointer_table *table, struct ibv_qp *qp,
					      enum rscope_indirect_method method,
					      struct rscope_table_description *description);
enum rscope_indirect_method rscope_offer_method(const struct rscope_table_offer *offer);

/* Waits for the writes that have begun, as retiring does. After ETIMEDOUT, call it again. */
int rscope_revoke_offer(struct rscope_table_offer *offer, int timeout_ms, unsigned int flags);

/* Where a write went. Its length is the completion's byte_len. */
struct rscope_landing {
	struct rscope_buffer buffer; /* the whole of it, as its pointer was */
	uint32_t slot;
	uint32_t offset;
};

/* Call it before the first offer. @receives is the largest max_recv_wr of the QPs. */
int rscope_record_landings(struct rscope_pointer_table *table, uint32_t receives);

/* For the latest IBV_WC_RECV_RDMA_WITH_IMM that was shown to rscope_offer_takes(). */
int rscope_last_landing(const struct rscope_table_offer *offer, struct rscope_landing *landing);

/* The client's end. One thread at a time may use it. */
struct rscope_writer;

/* @depth is how many writes may be under way. With offload and window, the QP alone limits them. */
struct rscope_writer *rscope_open_writer(struct ibv_qp *qp,
					 const struct rscope_table_description *description,
					 uint32_t depth);
enum rscope_indirect_method rscope_writer_method(const struct rscope_writer *writer);
int rscope_close_writer(struct rscope_writer *writer);

/*
 * For offload and window, which are one work request: sets wr->wr.rdma, and nothing else, for the
 * application to post and poll as it always has. EOPNOTSUPP for the other methods.
 */
int rscope_address_indirect(struct rscope_writer *writer, struct ibv_send_wr *wr, uint32_t slot,
			    uint32_t offset);

/*
 * For any method. @wr is one IBV_WR_RDMA_WRITE or IBV_WR_RDMA_WRITE_WITH_IMM, with no address. It
 * completes as that would, in order. ENOMEM means that @depth writes are under way.
 */
int rscope_post_indirect(struct rscope_writer *writer, const struct ibv_send_wr *wr, uint32_t slot,
			 uint32_t offset);

/* Says that no more writes are coming for now, so that a read-write server need not wait. */
int rscope_pause_writer(struct rscope_writer *writer);

/* The library's own work requests have a wr_id of this or more. Keep the application's below. */
#define RSCOPE_WR_ID_BASE 0xfffffe0000000000ULL

/*
 * Methods of several steps advance on the QP's completions, so show each to these. They return
 * true if the library has taken it. Otherwise it is the application's, and may have been rewritten
 * as that of an indirect write. Offload needs them only for landings and RSCOPE_RETIRE_DISCONNECT.
 */
bool rscope_writer_takes(struct rscope_writer *writer, struct ibv_wc *wc);
bool rscope_offer_takes(struct rscope_table_offer *offer, struct ibv_wc *wc);

/* Reliable multicast: one post reaches every member, and one completion says that all have it. */

enum rscope_multicast_method {
	RSCOPE_MULTICAST_AUTO, /* replicate if a replicator can be had, and otherwise unicast */
	RSCOPE_MULTICAST_REPLICATE,
	RSCOPE_MULTICAST_UNICAST,
};

/* "auto", "replicate" or "unicast"; NULL for any other value. */
const char *rscope_multicast_method_str(enum rscope_multicast_method method);

/* A member gives the sender the first of these, and gets the second back. Send them as they are. */
struct rscope_member_description {
	uint8_t bytes[96];
};

struct rscope_invitation {
	uint8_t bytes[64];
};

struct rscope_member_attr {
	uint8_t port_num;
	uint8_t gid_index;
	uint32_t psn;	   /* that it will expect first */
	enum ibv_mtu mtu;  /* the most that it takes; 0 for the port's */
	struct ibv_mr *mr; /* NULL if it takes only SENDs */
	void *addr;	   /* the part of the region that the sender addresses from 0 */
	size_t length;
};

/* @qp is an RC QP in RESET, which this takes to INIT, where receives can be posted. */
int rscope_describe_member(struct ibv_qp *qp, const struct rscope_member_attr *attr,
			   struct rscope_member_description *description);

/* Takes it to RTR, which is the member's consent. Members need no agent's handle. */
int rscope_join_group(struct ibv_qp *qp, const struct rscope_member_attr *attr,
		      const struct rscope_invitation *invitation);

enum rscope_group_attr_flags {
	/* Go on without a member that fails or stops answering, in place of failing the send. */
	RSCOPE_GROUP_EVICT = 1 << 0,
	/* Use traffic_class and sl. Otherwise both are 0. */
	RSCOPE_GROUP_PRIORITY = 1 << 1,
};

struct rscope_group_attr {
	struct rscope_agent *agent; /* with none, there is only unicast */
	struct ibv_pd *pd;
	struct ibv_cq *send_cq;
	struct ibv_qp_cap cap; /* of the send queue */
	uint8_t port_num;
	uint8_t gid_index;
	uint8_t ack_timeout; /* as a QP's attribute; 0 for 16, which is 268 ms */
	enum ibv_mtu mtu;    /* the most; 0 for what the port and all members take */
	enum rscope_multicast_method method;
	unsigned int flags;
	const char *address;	/* an unused IP address for the group; NULL for the replicator's */
	const char *replicator; /* that of a host in the path; NULL for this host's agent */
	uint32_t member_count;
	const struct rscope_member_description *members;
	const char *const *via; /* NULL, or for each member NULL or a replicator below the first */

	/* Read only with RSCOPE_GROUP_PRIORITY. They are for the members' QPs too. */
	uint8_t traffic_class;
	uint8_t sl;
};

/* The sender's end. One thread at a time may use it. */
struct rscope_multicast_group;

/* Makes the QP or QPs, and fills in an invitation for each member. */
struct rscope_multicast_group *rscope_create_group(const struct rscope_group_attr *attr,
						   struct rscope_invitation *invitations);

/* Call it once every member has joined, before the first post. A negative @timeout_ms is none. */
int rscope_start_group(struct rscope_multicast_group *group, int timeout_ms);
int rscope_destroy_group(struct rscope_multicast_group *group);

enum rscope_multicast_method rscope_group_method(const struct rscope_multicast_group *group);

/* A replicated group is this one QP, for ibv_post_send() and ibv_poll_cq(). NULL for unicast. */
struct ibv_qp *rscope_group_qp(const struct rscope_multicast_group *group);

/* The rkey that each WRITE on that QP must have. It is random, and the group's own. */
uint32_t rscope_group_rkey(const struct rscope_multicast_group *group);

/*
 * For either method. It takes SENDs and WRITEs, with or without an immediate. A WRITE's remote_addr
 * is an offset into each member's buffer, and the library supplies its rkey.
 */
int rscope_post_group(struct rscope_multicast_group *group, struct ibv_send_wr *wr,
		      struct ibv_send_wr **bad_wr);

/* As rscope_writer_takes(). For a replicated group it always returns false. */
bool rscope_group_takes(struct rscope_multicast_group *group, struct ibv_wc *wc);

enum rscope_member_state {
	RSCOPE_MEMBER_ANSWERING,
	RSCOPE_MEMBER_SILENT,
	RSCOPE_MEMBER_FAILED, /* it has refused a message */
	RSCOPE_MEMBER_EVICTED,
};

struct rscope_member_status {
	enum rscope_member_state state;
	uint64_t messages; /* it has this many for certain, and may lack those from there on */
};

/* An eviction shows here before any completion that leaves the member out. */
int rscope_query_member(struct rscope_multicast_group *group, uint32_t index,
			struct rscope_member_status *status);

/* Gives the place of an evicted member to a new QP, which then joins with @invitation. */
int rscope_invite_again(struct rscope_multicast_group *group, uint32_t index,
			const struct rscope_member_description *description,
			struct rscope_invitation *invitation);

/*
 * Call it once that QP has joined, with no request under way. The member gets every message from
 * the number *@first_message on; the group's first is 0. After EAGAIN, send one more and try again.
 */
int rscope_readmit_member(struct rscope_multicast_group *group, uint32_t index,
			  uint64_t *first_message);

/* Joining over the RDMA CM, which then carries the descriptions and the invitations. */

struct sockaddr;

/* Where members ask to join. It keeps a CM connection to each. One thread at a time may use it. */
struct rscope_group_listener;

struct rscope_group_listener *rscope_listen_for_members(const struct sockaddr *address);
void rscope_close_group_listener(struct rscope_group_listener *listener);

/* It is readable when rscope_admit_member() has news to take. */
int rscope_group_listener_fd(const struct rscope_group_listener *listener);

/* Waits for attr->member_count members, and makes and starts their group. It reads no ->members. */
struct rscope_multicast_group *rscope_gather_group(struct rscope_group_listener *listener,
						   const struct rscope_group_attr *attr,
						   int timeout_ms);

/*
 * Gives the place of an evicted member to one that has asked to join, as the two calls above do.
 * It gives EAGAIN until one has joined, and never waits for that.
 */
int rscope_admit_member(struct rscope_group_listener *listener,
			struct rscope_multicast_group *group, uint32_t *index,
			uint64_t *first_message);

/* A member's CM connection to its sender. */
struct rscope_group_membership;

/* For a QP that rscope_describe_member() has taken to INIT. It waits for the sender to listen. */
struct rscope_group_membership *
rscope_join_group_at(struct ibv_qp *qp, const struct rscope_member_attr *attr,
		     const struct rscope_member_description *description,
		     const struct sockaddr *sender, int timeout_ms);

/* It is readable once the sender has closed its listener, or has died. */
int rscope_membership_fd(const struct rscope_group_membership *membership);
void rscope_close_membership(struct rscope_group_membership *membership);

#ifdef __cplusplus
}
#endif

#endif
