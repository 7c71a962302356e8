// SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
/* The checks of the host as a whole, and the order of them all. */
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "doctor/checks.h"
#include "host/cache/llc.h"
#include "host/owners/census.h"
#include "host/owners/owners.h"
#include "host/ports/ports.h"
#include "host/trace/tracer.h"
#include "util/capability.h"
#include "util/clock.h"
#include "util/sysfs.h"

/* Linux's default since 5.16, which small programs fit in; and what few outgrow. */
#define KERNELS_MEMLOCK (8 << 20)
#define AMPLE_MEMLOCK (1 << 30)

static void check_devices(struct rscope_exam *exam)
{
	size_t count = exam->host->ports.count;
	int class;

	if (*exam->host->devices_missing) {
		rscope_exam_say(exam, "devices", RSCOPE_UNAVAILABLE, "%s here, but %s.",
				rscope_count_text(count, "RDMA port").s,
				exam->host->devices_missing);
		rscope_exam_value(exam, "%zu", count);
		return;
	}
	if (count) {
		rscope_exam_say(exam, "devices", RSCOPE_FINE, "%s.",
				rscope_count_text(count, "RDMA port").s);
		rscope_exam_value(exam, "%zu", count);
		return;
	}
	class = rscope_sysfs_open(AT_FDCWD, "%s/class/infiniband", exam->sysfs);
	rscope_exam_say(
		exam, "devices", RSCOPE_PROBLEM,
		"No RDMA device in %s/class/infiniband%s. With an RDMA NIC, load its RDMA driver (mlx5_ib, bnxt_re, irdma or efa); in a container, give the host's sysfs with --sysfs. Without one, the fix makes a Soft-RoCE device on a netdev. 'rdmascope read', and watching a mirror port, need no device.",
		exam->sysfs, class < 0 ? ", and the RDMA stack is not loaded" : "");
	rscope_exam_value(exam, "0");
	rscope_exam_fix(exam, "modprobe rdma_rxe && rdma link add rxe0 type rxe netdev NETDEV");
	rscope_sysfs_close(class);
}

static void check_bpf(struct rscope_exam *exam)
{
	bool admin = rscope_is_capable(CAP_SYS_ADMIN);
	char lacking[64];

	snprintf(lacking, sizeof(lacking), "%s%s%s",
		 admin || rscope_is_capable(CAP_BPF) ? "" : " CAP_BPF",
		 admin || rscope_is_capable(CAP_PERFMON) ? "" : " CAP_PERFMON",
		 rscope_is_capable(CAP_NET_ADMIN) ? "" : " CAP_NET_ADMIN");
	if (*lacking) {
		rscope_exam_say(
			exam, "bpf", RSCOPE_UNAVAILABLE,
			"Hooks cannot be attached without%s. Counters and owners need no privilege.",
			lacking);
		rscope_exam_value(exam, "unprivileged");
		rscope_exam_fix(exam, "sudo rdmascope doctor");
	} else if (libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_SCHED_CLS, NULL) != 1) {
		rscope_exam_say(
			exam, "bpf", RSCOPE_UNAVAILABLE,
			"The kernel refuses a tc BPF program. It may lack CONFIG_BPF_SYSCALL, or this may be a container that forbids bpf().");
		rscope_exam_value(exam, "refused");
	} else {
		exam->can_hook = true;
		rscope_exam_say(exam, "bpf", RSCOPE_FINE, "BPF programs can be loaded.");
		rscope_exam_value(exam, "yes");
	}
}

/* Root's own processes are not held to it, but those that inherit it and give up root are. */
static void check_memlock(struct rscope_exam *exam)
{
	struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
	enum rscope_verdict verdict;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY) {
		rscope_exam_say(
			exam, "memlock", RSCOPE_FINE,
			"Programs started from here may register any amount of memory. A service or a batch job has a limit of its own.");
		rscope_exam_value(exam, "unlimited");
		return;
	}
	verdict = limit.rlim_cur < KERNELS_MEMLOCK ? RSCOPE_PROBLEM
		  : limit.rlim_cur < AMPLE_MEMLOCK ? RSCOPE_UNAVAILABLE
						   : RSCOPE_FINE;
	rscope_exam_say(
		exam, "memlock", verdict,
		"A user's programs started from here may register only %s of memory, queues included, and then fail with \"Cannot allocate memory\". Raise memlock in /etc/security/limits.conf, LimitMEMLOCK= in a unit such as slurmd's, or a container's --ulimit.",
		rscope_bytes_text((double)limit.rlim_cur).s);
	rscope_exam_value(exam, "%llu", (unsigned long long)limit.rlim_cur);
	if (verdict != RSCOPE_FINE)
		rscope_exam_fix(exam, "ulimit -l unlimited");
}

static void check_owners(struct rscope_exam *exam)
{
	const struct rscope_host *host = exam->host;
	size_t hidden = 0;

	for (size_t i = 0; i < host->processes.count; i++)
		hidden += !strcmp(host->processes.items[i].owner.command, "?");
	if (*host->owners_missing) {
		rscope_exam_say(exam, "owners", RSCOPE_UNAVAILABLE, "QP owners are not known: %s.",
				host->owners_missing);
		rscope_exam_value(exam, "no");
		if (strstr(host->owners_missing, "modprobe ib_core"))
			rscope_exam_fix(exam, "modprobe ib_core");
	} else if (hidden) {
		rscope_exam_say(exam, "owners", RSCOPE_UNAVAILABLE,
				"Only the PID is known for %s: /proc may be mounted with hidepid.",
				rscope_count_text(hidden, "QP owner").s);
		rscope_exam_value(exam, "pids");
		rscope_exam_fix(exam, "sudo rdmascope doctor");
	} else {
		rscope_exam_say(exam, "owners", RSCOPE_FINE, "RDMA netlink lists %s of %s.",
				rscope_count_text(host->qps.count, "QP").s,
				rscope_count_text(host->processes.count, "owner").s);
		rscope_exam_value(exam, "yes");
	}
}

/* It attaches the hooks for a moment, since nothing less shows that the kernel takes them. */
static void check_tracing(struct rscope_exam *exam, bool own_sysfs)
{
	struct rscope_host host = { .tracing_missing = "--sysfs is not this kernel's" };
	struct rscope_tracer *tracer = rscope_tracer_new(NULL, false);
	const char *missing = host.tracing_missing;

	exam->out_of_memory |= !tracer;
	if (tracer && own_sysfs)
		rscope_tracer_follow(tracer, &host);
	rscope_tracer_free(tracer);
	if (*missing)
		rscope_exam_say(exam, "tracing", RSCOPE_UNAVAILABLE,
				"The kernel's verbs layer: %s.", missing);
	else
		rscope_exam_say(
			exam, "tracing", RSCOPE_FINE,
			"The kernel's verbs layer can be traced, for each QP's peer and events and for failed verbs.");
	rscope_exam_value(exam, *missing ? "no" : "yes");
	if (strstr(missing, "root"))
		rscope_exam_fix(exam, "sudo rdmascope doctor");
	else if (strstr(missing, "modprobe ib_core"))
		rscope_exam_fix(exam, "modprobe ib_core");
}

static void check_llc(struct rscope_exam *exam)
{
	const struct rscope_host *host = exam->host;

	if (*host->llc_missing) {
		rscope_exam_say(exam, "llc", RSCOPE_UNAVAILABLE, "No LLC figures: %s.",
				host->llc_missing);
		rscope_exam_value(exam, "no");
		if (strstr(host->llc_missing, "CAP_PERFMON"))
			rscope_exam_fix(exam, "sudo rdmascope doctor");
		return;
	}
	rscope_exam_say(exam, "llc", RSCOPE_FINE, "%s and %s can be counted on %s.",
			host->llc_events[0], host->llc_events[1],
			rscope_count_text(host->sockets.count, "socket").s);
	rscope_exam_value(exam, "yes");
}

/* Through the code that top and the agent use, so that the doctor cannot disagree with them. */
static int look(const char *sysfs, struct rscope_snapshot *snapshot, struct rscope_error *error)
{
	struct rscope_ports *ports = rscope_ports_new(sysfs);
	struct rscope_owners *owners = rscope_owners_new();
	struct rscope_llc_counters *llc = NULL;
	int err = rscope_llc_open(NULL, NULL, &llc, error);

	/* The LLC goes first, while there are no processes to open counters on. */
	if (!err &&
	    (!ports || !owners || rscope_llc_refresh(llc, snapshot) ||
	     rscope_ports_refresh(ports, snapshot) || rscope_owners_refresh(owners, snapshot) ||
	     rscope_list_processes(&snapshot->host)))
		err = rscope_out_of_memory(error);
	rscope_llc_close(llc);
	rscope_owners_free(owners);
	if (ports)
		rscope_ports_free(ports);
	return err;
}

int rscope_doctor(const struct rscope_doctor_options *options, struct rscope_checkup *checkup,
		  struct rscope_error *error)
{
	struct rscope_snapshot snapshot = { .now_ns = rscope_clock(CLOCK_MONOTONIC) };
	struct rscope_exam exam = { .sysfs = options->sysfs ?: "/sys",
				    .host = &snapshot.host,
				    .checkup = checkup };
	int root = rscope_sysfs_open(AT_FDCWD, "%s", exam.sysfs), err;

	*checkup = (struct rscope_checkup){ 0 };
	if (root < 0)
		return rscope_fail(error, -root, "cannot open %s as sysfs: %s", exam.sysfs,
				   strerror(-root));
	rscope_sysfs_close(root);
	err = look(exam.sysfs, &snapshot, error);
	if (!err) {
		check_devices(&exam);
		check_bpf(&exam);
		check_memlock(&exam);
		check_owners(&exam);
		check_tracing(&exam, options->own_sysfs);
		check_llc(&exam);
		if (options->peer)
			rscope_check_peer(&exam, options->peer);
		for (size_t i = 0; i < snapshot.host.ports.count; i++) {
			exam.port = &snapshot.host.ports.items[i];
			rscope_check_port(&exam);
		}
	}
	rscope_host_free(&snapshot.host);
	return exam.out_of_memory ? rscope_out_of_memory(error) : err;
}
