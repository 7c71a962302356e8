// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "model/names.h"

const char *rscope_protocol_name(enum rscope_protocol protocol)
{
	static const char *const names[RSCOPE_PROTOCOLS] = {
		[RSCOPE_ROCE_V2] = "rocev2",	    [RSCOPE_ROCE_V1] = "rocev1",
		[RSCOPE_IWARP] = "iwarp",	    [RSCOPE_DATAGRAM_IWARP] = "diwarp",
		[RSCOPE_INFINIBAND] = "infiniband",
	};

	return names[protocol];
}

const char *rscope_transport_name(enum rscope_transport transport)
{
	static const char *const names[RSCOPE_TRANSPORTS] = {
		[RSCOPE_RC] = "RC",   [RSCOPE_XRC] = "XRC",	  [RSCOPE_UC] = "UC",
		[RSCOPE_UD] = "UD",   [RSCOPE_VENDOR] = "vendor", [RSCOPE_TCP] = "TCP",
		[RSCOPE_UDP] = "UDP",
	};

	return names[transport];
}

const char *rscope_pairing_name(enum rscope_pairing pairing)
{
	static const char *const names[RSCOPE_PAIRINGS] = {
		[RSCOPE_PAIRED_BY_CM] = "cm",		[RSCOPE_PAIRED_BY_PORT] = "port",
		[RSCOPE_PAIRED_BY_PSN] = "psn",		[RSCOPE_PAIRED_AMONG_RIVALS] = "psn",
		[RSCOPE_PAIRED_BY_REVERSE] = "reverse", [RSCOPE_PAIRED_BY_LABEL] = "label",
	};

	return names[pairing];
}

const char *rscope_vantage_name(enum rscope_vantage vantage)
{
	static const char *const names[] = {
		[RSCOPE_AT_REQUESTER] = "requester",
		[RSCOPE_ON_PATH] = "path",
		[RSCOPE_AT_RESPONDER] = "responder",
	};

	return names[vantage];
}

const char *rscope_vantage_meaning(enum rscope_vantage vantage)
{
	static const char *const meanings[] = {
		[RSCOPE_VANTAGE_UNKNOWN] =
			"from the capture point to the responder and back; if that point is beside the responder, it is only turnaround time",
		[RSCOPE_AT_REQUESTER] = "seen at the requester, so the whole round trip",
		[RSCOPE_ON_PATH] = "seen on the path: from here to the responder and back",
		[RSCOPE_AT_RESPONDER] = "seen at the responder, so only its turnaround time",
	};

	return meanings[vantage];
}

const char *rscope_reading_state_name(enum rscope_reading_state state)
{
	static const char *const names[RSCOPE_READING_STATES] = {
		[RSCOPE_COUNTING] = "counting",
		[RSCOPE_SATURATED] = "saturated",
		[RSCOPE_UNREADABLE] = "unreadable",
	};

	return names[state];
}

const char *rscope_pause_way_name(enum rscope_pause_way way)
{
	return way == RSCOPE_PAUSE_SENT ? "sent" : "received";
}

const char *rscope_actuator_name(enum rscope_actuator actuator)
{
	static const char *const names[RSCOPE_ACTUATORS] = {
		[RSCOPE_BY_TC] = "tc",
		[RSCOPE_BY_POSTS] = "posts",
		[RSCOPE_BY_ACKS] = "acks",
	};

	return names[actuator];
}

const char *rscope_stage_name(enum rscope_group_stage stage)
{
	static const char *const names[] = {
		[RSCOPE_GROUP_FORMING] = "forming",
		[RSCOPE_GROUP_ROUTED] = "routed",
		[RSCOPE_GROUP_OPEN] = "open",
		[RSCOPE_GROUP_BROKEN] = "broken",
	};

	return stage < RSCOPE_ARRAY_SIZE(names) ? names[stage] : "?";
}

const char *rscope_standing_name(enum rscope_standing standing)
{
	static const char *const names[RSCOPE_STANDINGS] = {
		[RSCOPE_ANSWERING] = "answering",
		[RSCOPE_NOT_ANSWERING] = "silent",
		[RSCOPE_IN_ERROR] = "failed",
		[RSCOPE_EVICTED] = "evicted",
	};

	return standing < RSCOPE_STANDINGS ? names[standing] : "?";
}

const char *rscope_priority_name(uint8_t priority)
{
	static const char *const names[RSCOPE_PAUSE_CLASSES] = {
		"0", "1", "2", "3", "4", "5", "6", "7", "link",
	};

	return names[priority];
}

struct reason {
	uint16_t code;
	const char *words;
};

static const char *look_up(const struct reason *reasons, uint16_t code)
{
	while (reasons->words && reasons->code != code)
		reasons++;
	return reasons->words ? reasons->words : "a reason that has no name here";
}

/* IBA volume 1, 12.6.7.2. */
const char *rscope_reject_reason(uint16_t reason)
{
	static const struct reason reasons[] = {
		{ 0, "the capture cut the reason off" },
		{ 1, "no QP is available" },
		{ 3, "no resources are available" },
		{ 4, "it timed out" },
		{ 5, "the request is not supported" },
		{ 6, "the communication ID is invalid" },
		{ 7, "the communication instance is invalid" },
		{ 8, "nothing listens on that port (invalid service ID)" },
		{ 9, "the transport service type is invalid" },
		{ 10, "a stale connection has the same QP" },
		{ 12, "the GID is invalid" },
		{ 14, "the service level is invalid" },
		{ 15, "the traffic class is invalid" },
		{ 16, "the hop limit is invalid" },
		{ 17, "the packet rate is invalid" },
		{ 24, "redirected to another port and CM" },
		{ 25, "redirected to another port" },
		{ 26, "the path MTU is invalid" },
		{ 27, "the responder has too few resources for READs and atomics" },
		{ 28, "the application refused it" },
		{ 29, "the RNR retry count is invalid" },
		{ 30, "the communication ID is a duplicate" },
		{ 31, "the class version is not supported" },
		{ 32, "the flow label is invalid" },
		{ 35, "a vendor option is not supported" },
		{ 0, NULL },
	};

	return look_up(reasons, reason);
}

/* RFC 5040 section 7.2, RFC 5041 section 7.2, RFC 5044 section 8 and RFC 6581 section 8. */
const char *rscope_terminate_reason(uint16_t cause)
{
	static const struct reason reasons[] = {
		{ 0x0000, "RDMAP: local catastrophic error" },
		{ 0x0100, "RDMAP: invalid STag" },
		{ 0x0101, "RDMAP: outside the region's bounds" },
		{ 0x0102, "RDMAP: the region's access rights forbid it" },
		{ 0x0103, "RDMAP: the STag is not this stream's" },
		{ 0x0104, "RDMAP: the offset wraps" },
		{ 0x0109, "RDMAP: the STag cannot be invalidated" },
		{ 0x01ff, "RDMAP: unspecified protection error" },
		{ 0x0205, "RDMAP: invalid version" },
		{ 0x0206, "RDMAP: unexpected opcode" },
		{ 0x0207, "RDMAP: catastrophic error on this stream" },
		{ 0x0208, "RDMAP: catastrophic error on the whole device" },
		{ 0x0209, "RDMAP: the STag cannot be invalidated" },
		{ 0x02ff, "RDMAP: unspecified operation error" },
		{ 0x1000, "DDP: local catastrophic error" },
		{ 0x1100, "DDP: invalid STag" },
		{ 0x1101, "DDP: outside the region's bounds" },
		{ 0x1102, "DDP: the STag is not this stream's" },
		{ 0x1103, "DDP: the offset wraps" },
		{ 0x1104, "DDP: invalid version" },
		{ 0x1201, "DDP: invalid queue number" },
		{ 0x1202, "DDP: no receive buffer was posted" },
		{ 0x1203, "DDP: the MSN is out of range" },
		{ 0x1204, "DDP: invalid message offset" },
		{ 0x1205, "DDP: the message is too long for the receive buffer" },
		{ 0x1206, "DDP: invalid version" },
		{ 0x2001, "MPA: the TCP connection was lost" },
		{ 0x2002, "MPA: CRC error" },
		{ 0x2003, "MPA: a marker and the FPDU's length disagree" },
		{ 0x2004, "MPA: invalid request or reply frame" },
		{ 0x2005, "MPA: local catastrophic error" },
		{ 0x2006, "MPA: too few resources for incoming Reads" },
		{ 0x2007, "MPA: no ready-to-receive option in common" },
		{ 0, NULL },
	};

	return look_up(reasons, cause);
}

bool rscope_terminate_is_access_error(uint16_t cause)
{
	enum {
		RDMAP_PROTECTION = 0x01,
		DDP_TAGGED_BUFFER = 0x11
	};

	return cause >> 8 == RDMAP_PROTECTION || cause >> 8 == DDP_TAGGED_BUFFER;
}

const char *rscope_fabric_name(enum rscope_fabric fabric)
{
	static const char *const names[RSCOPE_FABRICS] = { "roce", "iwarp", "infiniband", "cloud" };

	return names[fabric];
}
