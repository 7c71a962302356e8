// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/*
 * Loads libibverbs as NCCL does, connects a QP to itself and writes ten times. Then it opens a
 * plugin that only its RUNPATH leads to, and with "devx" makes a QP through that.
 *
 * Usage: late-loader LIBRARY GID-INDEX [devx]
 */
#include <dlfcn.h>
#include <err.h>
#include <infiniband/mlx5dv.h>
#include <stdlib.h>

static void *must(void *result, const char *what)
{
	if (!result)
		errx(1, "%s: %s", what, dlerror() ?: "failed");
	return result;
}

#define CALL(name) ((__typeof__(&(name)))must(dlvsym(verbs, #name, "IBVERBS_1.1"), #name))

static void connect_to_itself(void *verbs, struct ibv_qp *qp, int gid_index)
{
	struct ibv_qp_attr attr = {
		.port_num = 1,
		.path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num,
		.ah_attr = { .is_global = 1,
			     .port_num = 1,
			     .grh = { .dgid.raw = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
				      .sgid_index = gid_index } },
	};

	for (attr.qp_state = IBV_QPS_INIT; attr.qp_state <= IBV_QPS_RTS; attr.qp_state++)
		CALL(ibv_modify_qp)
	(qp, &attr,
	 IBV_QP_STATE | (attr.qp_state == IBV_QPS_RTR ? IBV_QP_AV | IBV_QP_DEST_QPN : IBV_QP_PORT));
}

int main(int argc, char **argv)
{
	void *verbs = must(dlopen(argv[1], RTLD_NOW), argv[1]);
	struct ibv_context *context = CALL(ibv_open_device)(CALL(ibv_get_device_list)(NULL)[0]);
	struct ibv_cq *cq = CALL(ibv_create_cq)(context, 16, NULL, NULL, 0);
	struct ibv_qp_init_attr wanted = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_RC, .sq_sig_all = 1
	};
	struct ibv_qp *qp = CALL(ibv_create_qp)(CALL(ibv_alloc_pd)(context), &wanted);
	struct ibv_send_wr wr = { .sg_list = &(struct ibv_sge){ .length = 100 }, .num_sge = 1 },
			   *bad;
	char command[16] = { 0x05, 0x00 };

	connect_to_itself(verbs, qp, (int)strtol(argv[2], NULL, 10));
	for (int i = 0; i < 10; i++)
		if (ibv_post_send(qp, &wr, &bad) || ibv_poll_cq(cq, 1, &(struct ibv_wc){ 0 }) != 1)
			errx(1, "a write failed");
	CALL(ibv_destroy_qp)(qp);
	CALL(ibv_destroy_cq)(cq);
	if (dlopen("libibverbs.so.0", RTLD_NOW) || !dlerror() || dlclose(verbs))
		errx(1, "the loader behaves differently");
	must(dlopen("libfake-mlx5.so", RTLD_NOW | RTLD_GLOBAL), "by RUNPATH");
	must(dlopen("$ORIGIN/plugins/libfake-mlx5.so", RTLD_NOW), "by $ORIGIN");
	if (argc > 3)
		must(((__typeof__(&mlx5dv_devx_obj_create))dlsym(RTLD_DEFAULT,
								 "mlx5dv_devx_obj_create"))(
			     context, command, sizeof(command), command, sizeof(command)),
		     "DevX");
	return 0;
}
