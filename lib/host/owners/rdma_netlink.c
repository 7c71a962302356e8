// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "host/owners/rdma_netlink.h"

#include <errno.h>
#include <netinet/in.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <string.h>

#include "net/nl_query.h"

/* The kernel's enum ib_qp_type and enum ib_qp_state, which its exported headers leave out. */
static const char *const qp_types[] = { "SMI",	   "GSI", "RC",	 "UC",	    "UD",     "RAW_IP6",
					"RAW_ETH", "?",	  "RAW", "XRC_INI", "XRC_TGT" };
static const char *const qp_states[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };
#define QP_TYPE_DRIVER 0xff

/* Of its enum rdma_cm_state. */
#define CM_DISCONNECT 6
#define CM_LISTEN 8

#define FIRST_EPHEMERAL_PORT 32768

/* The kernel wants a port with a QP's number, and says this, without a query, of the wrong one. */
#define ON_ANOTHER_PORT (-EAGAIN)

struct dump {
	struct rscope_qp_listing *listing;
	const struct rscope_listed_device *device;
	size_t first_qp; /* of this device */
	uint16_t table;
	RSCOPE_LIST(uint16_t) listening; /* the ports of its cm_ids that are */
	int (*note_entry)(struct dump *dump, const struct nlattr **attrs);
};

static void sort_message(const struct nlmsghdr *message, const struct nlattr **attrs)
{
	rscope_nl_sort(mnl_nlmsg_get_payload(message), mnl_nlmsg_get_payload_len(message), attrs,
		       RDMA_NLDEV_ATTR_MAX);
}

static int note_device(const struct nlmsghdr *message, void *context)
{
	struct rscope_qp_listing *listing = context;
	struct rscope_listed_device *device = rscope_list_add(&listing->devices);
	const struct nlattr *attrs[RDMA_NLDEV_ATTR_MAX];

	if (!device)
		return MNL_CB_ERROR;
	sort_message(message, attrs);
	device->index = rscope_nl_number(attrs[RDMA_NLDEV_ATTR_DEV_INDEX]);
	device->last_port = rscope_nl_number(attrs[RDMA_NLDEV_ATTR_PORT_INDEX]);
	rscope_nl_string(attrs[RDMA_NLDEV_ATTR_DEV_NAME], device->name, sizeof(device->name));
	rscope_defuse(device->name);
	return MNL_CB_OK;
}

const char *rscope_qp_type_name(uint32_t type)
{
	if (type == QP_TYPE_DRIVER)
		return "DRIVER";
	return type < RSCOPE_ARRAY_SIZE(qp_types) ? qp_types[type] : "?";
}

const char *rscope_qp_state_name(uint32_t state)
{
	return state < RSCOPE_ARRAY_SIZE(qp_states) ? qp_states[state] : "?";
}

static void read_qp(struct rscope_listed_qp *qp, const struct nlattr **attrs)
{
	qp->port = rscope_nl_number(attrs[RDMA_NLDEV_ATTR_PORT_INDEX]);
	qp->qpn = rscope_nl_number(attrs[RDMA_NLDEV_ATTR_RES_LQPN]);
	qp->remote_qpn = rscope_nl_number(attrs[RDMA_NLDEV_ATTR_RES_RQPN]);
	qp->thread = rscope_nl_number(attrs[RDMA_NLDEV_ATTR_RES_PID]);
	qp->type = rscope_qp_type_name(rscope_nl_number(attrs[RDMA_NLDEV_ATTR_RES_TYPE]));
	qp->state = rscope_qp_state_name(rscope_nl_number(attrs[RDMA_NLDEV_ATTR_RES_STATE]));
	rscope_nl_string(attrs[RDMA_NLDEV_ATTR_RES_KERN_NAME], qp->module, sizeof(qp->module));
	if (*qp->module)
		rscope_defuse(qp->module);
}

static int note_qp(struct dump *dump, const struct nlattr **attrs)
{
	struct rscope_listed_qp *qp = rscope_list_add(&dump->listing->qps);

	if (!qp)
		return MNL_CB_ERROR;
	memcpy(qp->device, dump->device->name, sizeof(qp->device));
	read_qp(qp, attrs);
	return MNL_CB_OK;
}

void rscope_read_end(const void *socket_address, struct rscope_addr *addr, uint16_t *port)
{
	union {
		struct sockaddr_in v4;
		struct sockaddr_in6 v6;
	} end;

	memcpy(&end, socket_address, sizeof(end));
	if (end.v4.sin_family == AF_INET) {
		rscope_addr_set_ipv4(addr, end.v4.sin_addr.s_addr);
		*port = ntohs(end.v4.sin_port);
	} else if (end.v6.sin6_family == AF_INET6) {
		memcpy(addr, &end.v6.sin6_addr, sizeof(*addr));
		*port = ntohs(end.v6.sin6_port);
	}
}

static void read_end(const struct nlattr *attr, struct rscope_addr *addr, uint16_t *port)
{
	if (attr && mnl_attr_get_payload_len(attr) >= sizeof(struct sockaddr_in6))
		rscope_read_end(mnl_attr_get_payload(attr), addr, port);
}

static int by_number(const void *a, const void *b)
{
	const struct rscope_listed_qp *one = a, *other = b;

	return rscope_compare(one->qpn, other->qpn);
}

static int note_listener(struct dump *dump, const struct nlattr **attrs)
{
	uint16_t *port = rscope_list_add(&dump->listening);
	struct rscope_addr address;

	if (!port)
		return MNL_CB_ERROR;
	read_end(attrs[RDMA_NLDEV_ATTR_RES_SRC_ADDR], &address, port);
	return MNL_CB_OK;
}

static int note_cm_id(struct dump *dump, const struct nlattr **attrs)
{
	uint32_t state = rscope_nl_number(attrs[RDMA_NLDEV_ATTR_RES_STATE]);
	struct rscope_listed_qp *qp,
		wanted = { .qpn = rscope_nl_number(attrs[RDMA_NLDEV_ATTR_RES_LQPN]) };

	if (!wanted.qpn)
		return state == CM_LISTEN ? note_listener(dump, attrs) : MNL_CB_OK;
	qp = bsearch(&wanted, dump->listing->qps.items + dump->first_qp,
		     dump->listing->qps.count - dump->first_qp, sizeof(wanted), by_number);
	/* A user names the QP of a cm_id, and can name anybody's. */
	if (!qp || !*qp->module != !attrs[RDMA_NLDEV_ATTR_RES_KERN_NAME])
		return MNL_CB_OK;
	read_end(attrs[RDMA_NLDEV_ATTR_RES_SRC_ADDR], &qp->ends.local, &qp->ends.local_port);
	read_end(attrs[RDMA_NLDEV_ATTR_RES_DST_ADDR], &qp->ends.remote, &qp->ends.remote_port);
	qp->is_disconnected = state == CM_DISCONNECT;
	if (*qp->module) {
		rscope_nl_string(attrs[RDMA_NLDEV_ATTR_RES_KERN_NAME], qp->module,
				 sizeof(qp->module));
		rscope_defuse(qp->module);
	}
	return MNL_CB_OK;
}

/* The listener may have closed, and then a port that the kernel would not choose is the service's.
 */
static uint16_t service_port(const struct dump *dump, const struct rscope_qp_ends *ends)
{
	for (size_t i = 0; i < dump->listening.count; i++)
		if (dump->listening.items[i] == ends->local_port)
			return ends->local_port;
	return ends->local_port < FIRST_EPHEMERAL_PORT && ends->remote_port >= FIRST_EPHEMERAL_PORT
		       ? ends->local_port
		       : ends->remote_port;
}

static int note_table(const struct nlmsghdr *message, void *context)
{
	const struct nlattr *attrs[RDMA_NLDEV_ATTR_MAX], *table, *entry;
	struct dump *dump = context;

	sort_message(message, attrs);
	table = attrs[dump->table];
	if (!table)
		return MNL_CB_OK;
	mnl_attr_for_each_nested(entry, table)
	{
		rscope_nl_sort(mnl_attr_get_payload(entry), mnl_attr_get_payload_len(entry), attrs,
			       RDMA_NLDEV_ATTR_MAX);
		if (dump->note_entry(dump, attrs) == MNL_CB_ERROR)
			return MNL_CB_ERROR;
	}
	return MNL_CB_OK;
}

static struct nlmsghdr *begin_dump(struct rscope_nl_request *request, uint16_t command)
{
	return rscope_nl_begin(request, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), NLM_F_DUMP);
}

static int dump_table(struct dump *dump, uint16_t command)
{
	struct rscope_nl_request request;
	struct nlmsghdr *header = begin_dump(&request, command);

	mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_DEV_INDEX, dump->device->index);
	return rscope_nl_query(NETLINK_RDMA, header, note_table, dump);
}

static int list_device(struct rscope_qp_listing *listing, const struct rscope_listed_device *device)
{
	struct dump dump = { .listing = listing,
			     .device = device,
			     .first_qp = listing->qps.count,
			     .table = RDMA_NLDEV_ATTR_RES_QP,
			     .note_entry = note_qp };
	int err = dump_table(&dump, RDMA_NLDEV_CMD_RES_QP_GET);

	if (!err && listing->qps.count > dump.first_qp) {
		qsort(listing->qps.items + dump.first_qp, listing->qps.count - dump.first_qp,
		      sizeof(*listing->qps.items), by_number);
		dump.table = RDMA_NLDEV_ATTR_RES_CM_ID;
		dump.note_entry = note_cm_id;
		err = dump_table(&dump, RDMA_NLDEV_CMD_RES_CM_ID_GET);
	}
	if (err)
		listing->qps.count = dump.first_qp;
	for (size_t i = dump.first_qp; i < listing->qps.count; i++)
		listing->qps.items[i].service_port =
			service_port(&dump, &listing->qps.items[i].ends);
	free(dump.listening.items);
	return err;
}

static int list_devices(struct rscope_qp_listing *listing)
{
	struct rscope_nl_request request;

	*listing = (struct rscope_qp_listing){ 0 };
	return rscope_nl_query(NETLINK_RDMA, begin_dump(&request, RDMA_NLDEV_CMD_GET), note_device,
			       listing);
}

int rscope_list_qps(struct rscope_qp_listing *listing)
{
	int err = list_devices(listing);

	for (size_t i = 0; !err && i < listing->devices.count; i++) {
		struct rscope_listed_device *device = &listing->devices.items[i];

		device->err = list_device(listing, device);
		if (device->err == -ENOMEM)
			err = -ENOMEM;
	}
	return err;
}

static int note_one_qp(const struct nlmsghdr *message, void *qp)
{
	const struct nlattr *attrs[RDMA_NLDEV_ATTR_MAX];

	sort_message(message, attrs);
	read_qp(qp, attrs);
	return MNL_CB_STOP;
}

static int ask_qp(uint32_t device_index, uint32_t port, uint32_t qpn, struct rscope_listed_qp *qp)
{
	struct rscope_nl_request request;
	struct nlmsghdr *header = rscope_nl_begin(
		&request, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_QP_GET), NLM_F_ACK);

	mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_DEV_INDEX, device_index);
	mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_PORT_INDEX, port);
	mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_RES_LQPN, qpn);
	return rscope_nl_query(NETLINK_RDMA, header, note_one_qp, qp);
}

int rscope_find_qp(const char *device, uint32_t port, uint32_t qpn, struct rscope_listed_qp *qp)
{
	struct rscope_qp_listing listing;
	int err = list_devices(&listing) ?: -ENOENT;

	*qp = (struct rscope_listed_qp){ .type = "?", .state = "?" };
	rscope_list_for_each(listed, &listing.devices) {
		if (strcmp(listed->name, device) != 0)
			continue;
		memcpy(qp->device, listed->name, sizeof(qp->device));
		err = ask_qp(listed->index, port, qpn, qp);
	}
	rscope_qp_listing_free(&listing);
	return err == ON_ANOTHER_PORT ? -ENOENT : err;
}

bool rscope_qp_is_connected(uint32_t qpn, uint32_t remote_qpn)
{
	struct rscope_qp_listing listing;
	bool connected = false;

	list_devices(&listing);
	rscope_list_for_each(device, &listing.devices) {
		struct rscope_listed_qp qp = { 0 };
		int err = ON_ANOTHER_PORT;

		for (uint32_t port = 1; port <= device->last_port && err == ON_ANOTHER_PORT; port++)
			err = ask_qp(device->index, port, qpn, &qp);
		connected |= !err && qp.remote_qpn == remote_qpn;
	}
	rscope_qp_listing_free(&listing);
	return connected;
}

void rscope_qp_listing_free(struct rscope_qp_listing *listing)
{
	free(listing->devices.items);
	free(listing->qps.items);
}

static int note_netdev(const struct nlmsghdr *message, void *context)
{
	const struct nlattr *attrs[RDMA_NLDEV_ATTR_MAX];
	struct rscope_port *port = context;

	sort_message(message, attrs);
	if (rscope_nl_number(attrs[RDMA_NLDEV_ATTR_PORT_INDEX]) == port->number)
		rscope_nl_string(attrs[RDMA_NLDEV_ATTR_NDEV_NAME], port->netdev,
				 sizeof(port->netdev));
	rscope_defuse(port->netdev);
	return MNL_CB_OK;
}

void rscope_ask_netdev(struct rscope_port *port)
{
	struct rscope_qp_listing listing;
	struct rscope_nl_request request;

	list_devices(&listing);
	for (size_t i = 0; i < listing.devices.count; i++) {
		struct nlmsghdr *header = begin_dump(&request, RDMA_NLDEV_CMD_PORT_GET);

		mnl_attr_put_u32(header, RDMA_NLDEV_ATTR_DEV_INDEX, listing.devices.items[i].index);
		if (!strcmp(listing.devices.items[i].name, port->device))
			rscope_nl_query(NETLINK_RDMA, header, note_netdev, port);
	}
	rscope_qp_listing_free(&listing);
}
