// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* Asks the kernel for a netdev's IEEE DCB settings and PFC counts. */
#include <errno.h>
#include <libmnl/libmnl.h>
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>
#include <string.h>

#include "net/netdev.h"

/* The kernel builds its answer in one buffer of at most this size. */
#define MESSAGE_BYTES 8192

/* Attributes are aligned to four bytes only, so they are copied out. */
static bool take(const struct nlattr *attribute, uint16_t type, void *value, size_t size)
{
	if (mnl_attr_get_type(attribute) != type || mnl_attr_get_payload_len(attribute) < size)
		return false;
	memcpy(value, mnl_attr_get_payload(attribute), size);
	return true;
}

static int parse_application(const struct nlattr *attribute, void *data)
{
	struct rscope_dcb *dcb = data;
	struct dcb_app app;

	if (!take(attribute, DCB_ATTR_IEEE_APP, &app, sizeof(app)) ||
	    app.selector != IEEE_8021QAZ_APP_SEL_DSCP || app.protocol >= RSCOPE_DSCPS ||
	    app.priority >= RSCOPE_PRIORITIES)
		return MNL_CB_OK;
	dcb->has_dscp_map = true;
	/* Of several entries for one DSCP, the highest is taken. */
	if (app.priority > dcb->dscp_priority[app.protocol])
		dcb->dscp_priority[app.protocol] = (int8_t)app.priority;
	return MNL_CB_OK;
}

static int parse_setting(const struct nlattr *attribute, void *data)
{
	struct rscope_dcb *dcb = data;
	struct ieee_pfc pfc;

	if (mnl_attr_get_type(attribute) == DCB_ATTR_IEEE_APP_TABLE)
		return mnl_attr_parse_nested(attribute, parse_application, dcb);
	if (!take(attribute, DCB_ATTR_IEEE_PFC, &pfc, sizeof(pfc)))
		return MNL_CB_OK;
	dcb->has_pfc = true;
	dcb->pfc_enabled = pfc.pfc_en;
	for (int priority = 0; priority < RSCOPE_PRIORITIES; priority++) {
		dcb->pfc_frames[priority][RSCOPE_PAUSE_RECEIVED] = pfc.indications[priority];
		dcb->pfc_frames[priority][RSCOPE_PAUSE_SENT] = pfc.requests[priority];
	}
	return MNL_CB_OK;
}

static int parse_section(const struct nlattr *attribute, void *dcb)
{
	if (mnl_attr_get_type(attribute) != DCB_ATTR_IEEE)
		return MNL_CB_OK;
	return mnl_attr_parse_nested(attribute, parse_setting, dcb);
}

static void clear(struct rscope_dcb *dcb)
{
	*dcb = (struct rscope_dcb){ 0 };
	memset(dcb->dscp_priority, -1, sizeof(dcb->dscp_priority));
}

void rscope_dcb_parse(const struct nlmsghdr *message, struct rscope_dcb *dcb)
{
	clear(dcb);
	mnl_attr_parse(message, sizeof(struct dcbmsg), parse_section, dcb);
}

static int take_answer(const struct nlmsghdr *message, void *dcb)
{
	rscope_dcb_parse(message, dcb);
	return MNL_CB_STOP;
}

static int ask(struct mnl_socket *netlink, const char *netdev, struct rscope_dcb *dcb)
{
	_Alignas(struct nlmsghdr) char buffer[MESSAGE_BYTES] = { 0 };
	struct nlmsghdr *request = mnl_nlmsg_put_header(buffer);
	struct dcbmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	ssize_t length;

	request->nlmsg_type = RTM_GETDCB;
	request->nlmsg_flags = NLM_F_REQUEST;
	header->cmd = DCB_CMD_IEEE_GET;
	if (!mnl_attr_put_strz_check(request, sizeof(buffer), DCB_ATTR_IFNAME, netdev))
		return -ENODEV;
	if (mnl_socket_sendto(netlink, request, request->nlmsg_len) < 0)
		return -errno;
	length = mnl_socket_recvfrom(netlink, buffer, sizeof(buffer));
	if (length < 0 || mnl_cb_run(buffer, length, 0, 0, take_answer, dcb) < 0)
		return -errno;
	return 0;
}

int rscope_netdev_dcb(const char *netdev, struct rscope_dcb *dcb)
{
	/* The kernel answers before sending returns, so there is never a reason to wait. */
	struct mnl_socket *netlink = mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC | SOCK_NONBLOCK);
	int err = netlink ? 0 : -errno;

	clear(dcb);
	if (!netlink)
		return err;
	err = ask(netlink, netdev, dcb);
	mnl_socket_close(netlink);
	return err;
}

uint64_t rscope_protected_dscps(const struct rscope_dcb *dcb)
{
	uint64_t dscps = 0;

	for (int dscp = 0; dcb->has_dscp_map && dscp < RSCOPE_DSCPS; dscp++) {
		int priority = (int)dcb->dscp_priority[dscp];

		if (priority >= 0 && priority < RSCOPE_PRIORITIES &&
		    dcb->pfc_enabled >> priority & 1)
			dscps |= 1ULL << dscp;
	}
	return dscps;
}
