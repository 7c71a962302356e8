// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Makes an RC connection go wrong on purpose, so that tests can check the diagnosis.
 *
 * The two ends meet over TCP, which faults aimed at RoCE leave alone. The client posts one request
 * at a time, stops at the first failure, and prints "completed N, status: TEXT". It exits with 0
 * whatever that status is; 1 means that the scenario could not be run.
 */
#include <endian.h>
#include <err.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <netdb.h>
#include <netinet/in.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#define DEVICE_PORT 1
#define PSN_MASK 0xffffff
#define RNR_RETRY_FOREVER 7
#define RNR_TIMER_10_MS 20
#define LATE_RECEIVE_US 100000
#define POLL_INTERVAL_US 500
#define RESOLVE_TIMEOUT_MS 30000

enum scenario {
	SCENARIO_RNR,
	SCENARIO_DEAF,
	SCENARIO_BAD_RKEY,
	SCENARIO_WRITE
};

static const char *const scenario_names[] = {
	[SCENARIO_RNR] = "rnr",
	[SCENARIO_DEAF] = "deaf",
	[SCENARIO_BAD_RKEY] = "bad-rkey",
	[SCENARIO_WRITE] = "write",
};

struct options {
	enum scenario scenario;
	const char *server; /* NULL on the server itself */
	const char *tcp_port;
	unsigned int gid_index;
	unsigned int path_gid_index; /* 0 for the same */
	unsigned int size;
	unsigned int count;
	unsigned int ack_timeout;
	unsigned int retries;
	unsigned int rnr_retries;
	unsigned int path_mtu; /* 0 to agree on one */
	unsigned int pause_ms;
	unsigned int linger;
	bool cm;
	bool greets;
};

/* What each end tells the other. */
struct address {
	union ibv_gid gid;
	__be64 buffer;
	__be32 rkey;
	__be32 qpn;
	__be32 psn;
	__be32 mtu;
};

struct connection {
	struct rdma_cm_id *id; /* NULL without the CM */
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	struct ibv_qp *qp;
	struct address local;
	struct address remote;
	int socket;
};

static void usage(void)
{
	fputs("usage: misuse [OPTION...] SCENARIO         the server\n"
	      "       misuse [OPTION...] SCENARIO SERVER  the client\n"
	      "\n"
	      "  rnr       COUNT SENDs, each before the server has posted a receive\n"
	      "  deaf      COUNT SENDs to a server that never posts a receive\n"
	      "  bad-rkey  COUNT good WRITEs, then one with a wrong rkey\n"
	      "  write     COUNT WRITEs, which give up soon if the path drops them\n"
	      "\n"
	      "  -c          connect by the RDMA CM, as iWARP must; IPv4, and no -x, -u or -r\n"
	      "  -n COUNT    (10)\n"
	      "  -s BYTES    of each message (4096)\n"
	      "  -x INDEX    of the GID, on the first RDMA device (1)\n"
	      "  -X INDEX    of the GID that the QP is given, if it is to be another\n"
	      "  -g          begin with a request of one byte\n"
	      "  -p PORT     for TCP (18515)\n"
	      "  -u TIMEOUT  for an ACK: 4.096 us * 2^TIMEOUT (16)\n"
	      "  -w SECONDS  for the client to keep its QP after it has printed the status (0)\n"
	      "  -m MTU      as enum ibv_mtu has it, whatever the peer's is\n"
	      "  -i MS       between requests (0)\n"
	      "  -R RETRIES  after an RNR NAK (7, for ever)\n"
	      "  -r RETRIES  after a timeout; Soft-RoCE takes 7 to mean for ever (3)\n",
	      stderr);
	exit(EXIT_FAILURE);
}

static unsigned int parse_number(int option, unsigned long max)
{
	char *end;
	unsigned long number = strtoul(optarg, &end, 10);

	if (end == optarg || *end || number > max)
		errx(EXIT_FAILURE, "-%c takes a number from 0 to %lu", option, max);
	return number;
}

static enum scenario parse_scenario(const char *name)
{
	for (size_t i = 0; i < sizeof(scenario_names) / sizeof(*scenario_names); i++)
		if (!strcmp(name, scenario_names[i]))
			return i;
	errx(EXIT_FAILURE, "no scenario \"%s\": choose rnr, deaf, bad-rkey or write", name);
}

static struct options parse_options(int argc, char **argv)
{
	struct options options = {
		.tcp_port = "18515",
		.gid_index = 1,
		.size = 4096,
		.count = 10,
		.ack_timeout = 16,
		.retries = 3,
		.rnr_retries = RNR_RETRY_FOREVER,
	};
	int option;

	while ((option = getopt(argc, argv, "cgn:s:x:X:p:u:r:R:m:i:w:")) != -1) {
		switch (option) {
		case 'w':
			options.linger = parse_number(option, UINT16_MAX);
			break;
		case 'c':
			options.cm = true;
			break;
		case 'n':
			options.count = parse_number(option, 1000000);
			break;
		case 's':
			options.size = parse_number(option, 1 << 26);
			break;
		case 'x':
			options.gid_index = parse_number(option, UINT8_MAX);
			break;
		case 'X':
			options.path_gid_index = parse_number(option, UINT8_MAX);
			break;
		case 'g':
			options.greets = true;
			break;
		case 'p':
			parse_number(option, UINT16_MAX);
			options.tcp_port = optarg;
			break;
		case 'u':
			options.ack_timeout = parse_number(option, 31);
			break;
		case 'r':
			options.retries = parse_number(option, 7);
			break;
		case 'R':
			options.rnr_retries = parse_number(option, RNR_RETRY_FOREVER);
			break;
		case 'm':
			options.path_mtu = parse_number(option, IBV_MTU_4096);
			break;
		case 'i':
			options.pause_ms = parse_number(option, 1000);
			break;
		default:
			usage();
		}
	}
	if (argc - optind < 1 || argc - optind > 2)
		usage();
	options.scenario = parse_scenario(argv[optind]);
	options.server = argv[optind + 1];
	return options;
}

static void *need(void *object, const char *what)
{
	if (!object)
		err(EXIT_FAILURE, "cannot %s", what);
	return object;
}

/* For the verbs that return an errno. */
static void must(int error, const char *what)
{
	if (error)
		errx(EXIT_FAILURE, "cannot %s: %s", what, strerror(error));
}

static struct ibv_context *open_first_device(void)
{
	struct ibv_device **devices = need(ibv_get_device_list(NULL), "list RDMA devices");
	struct ibv_context *context;

	if (!devices[0])
		errx(EXIT_FAILURE, "there is no RDMA device");
	context = need(ibv_open_device(devices[0]), "open the RDMA device");
	ibv_free_device_list(devices);
	return context;
}

static void create_queue_pair(struct connection *conn, const struct options *options,
			      struct ibv_context *context)
{
	struct ibv_pd *pd = need(ibv_alloc_pd(context), "allocate a PD");
	/* A region cannot be empty, though a message can. */
	size_t length = options->size + 1;
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC,
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_all = true,
	};

	conn->mr = need(ibv_reg_mr(pd, need(calloc(1, length), "allocate a buffer"), length,
				   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE),
			"register memory");
	conn->cq = need(ibv_create_cq(context, 2, NULL, NULL, 0), "create a CQ");
	init.send_cq = init.recv_cq = conn->cq;
	if (conn->id && rdma_create_qp(conn->id, pd, &init))
		err(EXIT_FAILURE, "cannot create a QP");
	conn->qp = need(conn->id ? conn->id->qp : ibv_create_qp(pd, &init), "create a QP");
	conn->local.buffer = htobe64((uintptr_t)conn->mr->addr);
	conn->local.rkey = htobe32(conn->mr->rkey);
}

static void choose_path(struct connection *conn, const struct options *options)
{
	struct ibv_context *context = conn->qp->context;
	struct ibv_port_attr port;
	uint32_t psn;

	must(ibv_query_port(context, DEVICE_PORT, &port), "query the port");
	if (ibv_query_gid(context, DEVICE_PORT, options->gid_index, &conn->local.gid))
		errx(EXIT_FAILURE, "there is no GID %u", options->gid_index);
	if (getrandom(&psn, sizeof(psn), 0) < 0)
		err(EXIT_FAILURE, "cannot choose a PSN");
	conn->local.qpn = htobe32(conn->qp->qp_num);
	conn->local.psn = htobe32(psn & PSN_MASK);
	conn->local.mtu = htobe32(port.active_mtu);
}

static int meet_peer(const struct options *options)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM }, *address;
	int fd, peer, error, on = 1;

	if (!options->server) {
		/* An IPv6 wildcard takes IPv4 clients too. */
		hints.ai_family = AF_INET6;
		hints.ai_flags = AI_PASSIVE;
	}
	error = getaddrinfo(options->server, options->tcp_port, &hints, &address);
	if (error)
		errx(EXIT_FAILURE, "cannot resolve the server: %s", gai_strerror(error));
	fd = socket(address->ai_family, SOCK_STREAM, 0);
	if (fd < 0)
		err(EXIT_FAILURE, "cannot open a socket");

	if (options->server) {
		if (connect(fd, address->ai_addr, address->ai_addrlen))
			err(EXIT_FAILURE, "cannot connect to %s", options->server);
		peer = fd;
	} else {
		setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on));
		if (bind(fd, address->ai_addr, address->ai_addrlen) || listen(fd, 1))
			err(EXIT_FAILURE, "cannot listen on port %s", options->tcp_port);
		peer = accept(fd, NULL, NULL);
		if (peer < 0)
			err(EXIT_FAILURE, "cannot accept the client");
		close(fd);
	}
	freeaddrinfo(address);
	return peer;
}

static void exchange(struct connection *conn, const void *ours, void *theirs, ssize_t length)
{
	if (send(conn->socket, ours, length, MSG_NOSIGNAL) != length ||
	    recv(conn->socket, theirs, length, MSG_WAITALL) != length)
		errx(EXIT_FAILURE, "the peer went away");
}

/* Returns once the peer has called it too. */
static void synchronise(struct connection *conn)
{
	char token = 0;

	exchange(conn, &token, &token, sizeof(token));
}

static void connect_queue_pair(struct connection *conn, const struct options *options)
{
	uint32_t local_mtu = be32toh(conn->local.mtu), remote_mtu = be32toh(conn->remote.mtu);
	struct ibv_qp_attr attr = {
		.port_num = DEVICE_PORT,
		.qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
		.path_mtu = options->path_mtu
				    ?: local_mtu < remote_mtu ? local_mtu
							      : remote_mtu,
		.dest_qp_num = be32toh(conn->remote.qpn),
		.rq_psn = be32toh(conn->remote.psn),
		.sq_psn = be32toh(conn->local.psn),
		.min_rnr_timer = RNR_TIMER_10_MS,
		.timeout = options->ack_timeout,
		.retry_cnt = options->retries,
		.rnr_retry = options->rnr_retries,
		.ah_attr.is_global = true,
		.ah_attr.port_num = DEVICE_PORT,
		.ah_attr.grh.dgid = conn->remote.gid,
		.ah_attr.grh.sgid_index = options->path_gid_index ?: options->gid_index,
		.ah_attr.grh.hop_limit = 64,
	};

	attr.qp_state = IBV_QPS_INIT;
	must(ibv_modify_qp(conn->qp, &attr,
			   IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS),
	     "move the QP to INIT");
	attr.qp_state = IBV_QPS_RTR;
	must(ibv_modify_qp(conn->qp, &attr,
			   IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
				   IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
				   IBV_QP_MIN_RNR_TIMER),
	     "move the QP to RTR");
	attr.qp_state = IBV_QPS_RTS;
	must(ibv_modify_qp(conn->qp, &attr,
			   IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
				   IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC),
	     "move the QP to RTS");
}

static void connect_by_hand(struct connection *conn, const struct options *options)
{
	create_queue_pair(conn, options, open_first_device());
	choose_path(conn, options);
	exchange(conn, &conn->local, &conn->remote, sizeof(conn->local));
	connect_queue_pair(conn, options);
}

static void connect_by_cm(struct connection *conn, const struct options *options)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	struct sockaddr *generic = (struct sockaddr *)&address;
	struct rdma_cm_id *id;
	__be16 port = 0;

	if (rdma_create_id(NULL, &id, NULL, RDMA_PS_TCP))
		err(EXIT_FAILURE, "cannot open the RDMA CM");
	if (options->server) {
		if (getpeername(conn->socket, generic, &(socklen_t){ sizeof(address) }))
			err(EXIT_FAILURE, "cannot tell the server's address");
		exchange(conn, &port, &address.sin_port, sizeof(port));
		if (rdma_resolve_addr(id, NULL, generic, RESOLVE_TIMEOUT_MS) ||
		    rdma_resolve_route(id, RESOLVE_TIMEOUT_MS))
			err(EXIT_FAILURE, "cannot find a route to %s", options->server);
		conn->id = id;
	} else {
		if (rdma_bind_addr(id, generic) || rdma_listen(id, 1))
			err(EXIT_FAILURE, "cannot listen");
		port = rdma_get_src_port(id);
		exchange(conn, &port, &port, sizeof(port));
		if (rdma_get_request(id, &conn->id))
			err(EXIT_FAILURE, "cannot take the client's request");
	}
	create_queue_pair(conn, options, conn->id->verbs);
	if (options->server ? rdma_connect(conn->id, NULL) : rdma_accept(conn->id, NULL))
		err(EXIT_FAILURE, "cannot connect");
	exchange(conn, &conn->local, &conn->remote, sizeof(conn->local));
}

/* An iWARP WRITE completes once TCP has it. A refusal shows only as the connection's end. */
static void await_disconnection(struct connection *conn)
{
	struct rdma_cm_event *event;

	if (rdma_get_cm_event(conn->id->channel, &event))
		err(EXIT_FAILURE, "cannot wait for the connection to end");
	rdma_ack_cm_event(event);
}

static bool peer_has_gone(struct connection *conn)
{
	char token;

	return recv(conn->socket, &token, sizeof(token), MSG_PEEK | MSG_DONTWAIT) == 0;
}

static enum ibv_wc_status await_completion(struct connection *conn, const struct options *options)
{
	struct ibv_wc completion;
	int found;

	/* Spinning would take an emulated CPU from the driver that has to do the work. */
	while (!(found = ibv_poll_cq(conn->cq, 1, &completion))) {
		/* A client learns of that as a real one does, from its completion. */
		if (!options->server && peer_has_gone(conn))
			errx(EXIT_FAILURE, "the peer went away");
		usleep(POLL_INTERVAL_US);
	}
	if (found < 0)
		errx(EXIT_FAILURE, "cannot poll the CQ");
	return completion.status;
}

static struct ibv_sge message(const struct connection *conn, const struct options *options)
{
	return (struct ibv_sge){
		.addr = (uintptr_t)conn->mr->addr,
		.length = options->size,
		.lkey = conn->mr->lkey,
	};
}

static enum ibv_wc_status request(struct connection *conn, const struct options *options,
				  uint32_t rkey)
{
	struct ibv_sge sge = message(conn, options);
	struct ibv_send_wr *refused, wr = {
		.opcode = options->scenario <= SCENARIO_DEAF ? IBV_WR_SEND : IBV_WR_RDMA_WRITE,
		.sg_list = &sge,
		.num_sge = 1,
		.wr.rdma = { .remote_addr = be64toh(conn->remote.buffer), .rkey = rkey },
	};

	must(ibv_post_send(conn->qp, &wr, &refused), "post a request");
	return await_completion(conn, options);
}

static void run_client(struct connection *conn, const struct options *options)
{
	uint32_t rkey = be32toh(conn->remote.rkey);
	enum ibv_wc_status status = IBV_WC_SUCCESS;
	struct options greeting = *options;
	unsigned int completed = 0;

	greeting.size = 1;
	if (options->greets)
		request(conn, &greeting, rkey);
	while (completed < options->count) {
		status = request(conn, options, rkey);
		if (status != IBV_WC_SUCCESS)
			break;
		if (!completed++)
			fputs("under way\n", stderr);
		usleep(options->pause_ms * 1000);
	}
	if (options->scenario == SCENARIO_BAD_RKEY && status == IBV_WC_SUCCESS) {
		status = request(conn, options, rkey ^ 1);
		if (conn->id && status == IBV_WC_SUCCESS)
			await_disconnection(conn);
	}
	printf("completed %u, status: %s\n", completed, ibv_wc_status_str(status));
	fflush(stdout);
	sleep(options->linger);
}

static void receive_late(struct connection *conn, const struct options *options)
{
	struct ibv_sge sge = message(conn, options);
	struct ibv_recv_wr *refused, wr = { .sg_list = &sge, .num_sge = 1 };

	for (unsigned int i = 0; i < options->count; i++) {
		enum ibv_wc_status status;

		usleep(LATE_RECEIVE_US);
		must(ibv_post_recv(conn->qp, &wr, &refused), "post a receive");
		status = await_completion(conn, options);
		if (status != IBV_WC_SUCCESS)
			errx(EXIT_FAILURE, "a receive failed: %s", ibv_wc_status_str(status));
	}
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	struct connection conn = { 0 };

	conn.socket = meet_peer(&options);
	if (options.cm)
		connect_by_cm(&conn, &options);
	else
		connect_by_hand(&conn, &options);
	synchronise(&conn);

	if (options.server)
		run_client(&conn, &options);
	else if (options.scenario == SCENARIO_RNR)
		receive_late(&conn, &options);

	/* The server's QP must outlast the client's requests. Exiting frees everything. */
	if (!options.server)
		recv(conn.socket, &(char){ 0 }, 1, 0);
	return EXIT_SUCCESS;
}
