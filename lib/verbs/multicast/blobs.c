// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
#include "verbs/multicast/blobs.h"

#include <endian.h>
#include <string.h>

#include "datapath/wire/roce.h"
#include "verbs/blob.h"
#include "verbs/last_error.h"

/* Both start with this, which is about the member. */
struct head {
	__be32 magic;
	__u8 version;
	__u8 mtu;
	__u8 unused[2];
	struct rscope_addr address;
	__be32 qpn;
	__be32 psn;
};

struct description {
	struct head head;
	__be64 base;
	__be64 length;
	__be32 rkey;
	__be32 room[10];
	__be32 sum;
};

struct invitation {
	struct head head;
	struct rscope_addr sender;
	__be32 sender_qpn;
	struct rscope_priority priority;
	__u8 room[6];
	__be32 sum;
};

_Static_assert(sizeof(struct description) == sizeof(struct rscope_member_description) &&
		       sizeof(struct invitation) == sizeof(struct rscope_invitation),
	       "they have no padding");

static const struct rscope_blob_kind description_kind = {
	.magic = 0x52534d44, /* "RSMD" */
	.version = 1,
	.size = sizeof(struct description),
	.name = "description",
	.whose = "a member's",
	.maker = "rscope_describe_member",
};

static const struct rscope_blob_kind invitation_kind = {
	.magic = 0x52534d49, /* "RSMI" */
	.version = 1,
	.size = sizeof(struct invitation),
	.name = "invitation",
	.whose = "a group's",
	.maker = "rscope_create_group",
};

static struct head head_of(const struct rscope_endpoint *member, enum ibv_mtu mtu, __u32 psn)
{
	return (struct head){ .mtu = mtu,
			      .address = member->address,
			      .qpn = htobe32(member->qpn),
			      .psn = htobe32(psn) };
}

static int check(const struct rscope_blob_kind *kind, const struct head *head)
{
	if (head->mtu >= IBV_MTU_256 && head->mtu <= IBV_MTU_4096 &&
	    (be32toh(head->qpn) | be32toh(head->psn)) <= RSCOPE_24_BITS)
		return 0;
	return rscope_refuse(EINVAL,
			     "the %s has an impossible MTU, QP number or PSN; call %s() again",
			     kind->name, kind->maker);
}

void rscope_encode_member(const struct rscope_member *member,
			  struct rscope_member_description *description)
{
	struct description wire = {
		.head = head_of(&member->end, member->mtu, member->psn),
		.base = htobe64(member->base),
		.length = htobe64(member->length),
		.rkey = htobe32(member->rkey),
	};

	memcpy(description->bytes, &wire, sizeof(wire));
	rscope_seal_blob(&description_kind, description->bytes);
}

int rscope_decode_member(const struct rscope_member_description *description,
			 struct rscope_member *member)
{
	struct description wire;

	memcpy(&wire, description->bytes, sizeof(wire));
	*member = (struct rscope_member){
		.end = { wire.head.address, be32toh(wire.head.qpn) },
		.mtu = wire.head.mtu,
		.psn = be32toh(wire.head.psn),
		.rkey = be32toh(wire.rkey),
		.base = be64toh(wire.base),
		.length = be64toh(wire.length),
	};
	return rscope_check_blob(&description_kind, description->bytes)
		       ?: check(&description_kind, &wire.head);
}

void rscope_encode_admission(const struct rscope_admission *admission,
			     struct rscope_invitation *invitation)
{
	struct invitation wire = {
		.head = head_of(&admission->member, admission->mtu, admission->psn),
		.sender = admission->sender.address,
		.sender_qpn = htobe32(admission->sender.qpn),
		.priority = admission->priority,
	};

	memcpy(invitation->bytes, &wire, sizeof(wire));
	rscope_seal_blob(&invitation_kind, invitation->bytes);
}

int rscope_decode_admission(const struct rscope_invitation *invitation,
			    struct rscope_admission *admission)
{
	struct invitation wire;

	memcpy(&wire, invitation->bytes, sizeof(wire));
	*admission = (struct rscope_admission){
		.member = { wire.head.address, be32toh(wire.head.qpn) },
		.sender = { wire.sender, be32toh(wire.sender_qpn) },
		.mtu = wire.head.mtu,
		.psn = be32toh(wire.head.psn),
		.priority = { wire.priority.traffic_class, wire.priority.sl & RSCOPE_MAX_SL },
	};
	return rscope_check_blob(&invitation_kind, invitation->bytes)
		       ?: check(&invitation_kind, &wire.head);
}

_Static_assert(offsetof(struct description, room) == offsetof(struct rscope_application, sum),
	       "only the room is left out");

struct rscope_application rscope_application_of(const struct rscope_member_description *description)
{
	struct rscope_application application;

	memcpy(application.head, description->bytes, sizeof(application.head));
	memcpy(application.sum, description->bytes + offsetof(struct description, sum),
	       sizeof(application.sum));
	return application;
}

struct rscope_member_description rscope_description_of(const struct rscope_application *application)
{
	struct rscope_member_description description = { { 0 } };

	memcpy(description.bytes, application->head, sizeof(application->head));
	memcpy(description.bytes + offsetof(struct description, sum), application->sum,
	       sizeof(application->sum));
	return description;
}
