# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
"""The agent as the DaemonSet would start it, and a device that another network namespace has.

There is no container engine here. `container` does to a guest's process what the manifest asks of
one, and refuses any key that it does not know, so that the two cannot drift apart.
"""

import json
import re
import shlex
import time
from pathlib import Path

import yaml

import kernels
from fabric import Fabric, wait_until
from host_agent import NOBODY, RDMASCOPE, START_SECONDS

pytestmark = kernels.on_either("6.12")

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = (CHECKOUT / RDMASCOPE).parent
_, DAEMON_SET = yaml.safe_load_all((CHECKOUT / "packaging/kubernetes/daemonset.yaml").read_text())
POD = DAEMON_SET["spec"]["template"]["spec"]
(AGENT,) = POD["containers"]

# Stands for the node's root, since a guest's is read-only.
NODE = "/tmp/node"
IMAGE = "/run/image"
OWN_UID, TRAINER_UID = (f"{digit * 8}-53aa-4b7e-9c1d-8e2f5a7b9c10" for digit in "ab")
# CAP_NET_ADMIN, CAP_PERFMON and CAP_BPF.
KEPT = 1 << 12 | 1 << 38 | 1 << 39


def in_pod(uid: str) -> str:
    """As the cgroupfs driver has it, whose paths lose the word kubepods from inside a pod."""
    folder = f"{NODE}/cgroup/kubepods/burstable/pod{uid}/container"
    return f"mkdir -p {folder}; echo $$ >{folder}/cgroup.procs"


def container(spec: dict, node_ip: str, argv: list[str] | None = None) -> list[str]:
    context = {**POD["securityContext"], **spec["securityContext"]}
    assert POD.keys() <= {"hostNetwork", "hostPID", "automountServiceAccountToken", "nodeSelector",
                          "tolerations", "securityContext", "initContainers", "containers",
                          "volumes"}
    assert spec.keys() <= {"name", "image", "imagePullPolicy", "command", "args", "env", "ports",
                           "readinessProbe", "livenessProbe", "resources", "securityContext",
                           "volumeMounts"}
    assert context.keys() <= {"runAsUser", "runAsGroup", "seccompProfile", "capabilities",
                              "allowPrivilegeEscalation", "readOnlyRootFilesystem"}
    assert (context["runAsUser"], context["runAsGroup"]) == (0, 0)
    assert context["capabilities"]["drop"] == ["ALL"] and context["readOnlyRootFilesystem"]

    values = {each["name"]: {"status.hostIP": node_ip}[each["valueFrom"]["fieldRef"]["fieldPath"]]
              for each in spec.get("env", [])}
    argv = argv or [re.sub(r"\$\((\w+)\)", lambda match: values[match[1]], word)
                    for word in spec["command"] + spec.get("args", [])]
    paths = {volume["name"]: volume["hostPath"]["path"] for volume in POD["volumes"]}
    mounts = ["mount -t tmpfs -o mode=755 none /run", "mount -t tmpfs -o mode=755 none /var/log"]
    # The checkout may be under /tmp, which is about to be covered.
    mounts.append(f"mount --mkdir -o bind,ro {shlex.quote(str(BUILD))} {IMAGE}")
    for mount in spec["volumeMounts"]:
        mode = "ro" if mount.get("readOnly") else "rw"
        source = NODE + paths[mount["name"]]
        mounts.append(f"mount --mkdir -o bind,{mode} {source} {mount['mountPath']}")
    mounts += ["mount -o remount,ro /run", "mount -o remount,ro /var/log",
               "mount -t tmpfs -o ro none /tmp", "mount -t tmpfs -o ro none /sys",
               "mount -t sysfs -o ro sysfs /sys"]
    added = "".join(f",+{name.lower()}" for name in context["capabilities"].get("add", []))
    confined = ["setpriv", f"--bounding-set=-all{added}", "--inh-caps=-all", "--clear-groups",
                *([] if context.get("allowPrivilegeEscalation", True) else ["--no-new-privs"])]
    script = "\n".join([*mounts, f"PATH={IMAGE}:$PATH", f"exec {shlex.join(confined + argv)}"])
    unshare = ["unshare", "--mount", "--cgroup", "--ipc",
               *([] if POD.get("hostNetwork") else ["--net"]),
               *([] if POD.get("hostPID") else ["--pid", "--fork", "--mount-proc"])]
    return ["sh", "-ec", f'{in_pod(OWN_UID)}; exec "$@"', "sh", *unshare, "sh", "-ec", script]


def test_the_agent_works_as_the_manifest_starts_it(fabric: Fabric) -> None:
    node, other = fabric.guests[:2]
    (port,) = (each["containerPort"] for each in AGENT["ports"])

    def get(path: str) -> str:
        script = (f"exec 3<>/dev/tcp/{node.ip}/{port};"
                  f"printf 'GET {path} HTTP/1.0\\r\\n\\r\\n' >&3; cat <&3")
        assert agent.running, agent.stderr
        return other.run(["bash", "-ec", script], check=False).stdout

    def has(metric: str, page: str) -> bool:
        labels = f'pod_namespace="ml",pod_name="trainer-0",pod_uid="{TRAINER_UID}"'
        return bool(re.search(rf"^rdmascope_{metric}\{{.*{labels}.*\}} [1-9]", page, re.M))

    folders = " ".join(NODE + volume["hostPath"]["path"] for volume in POD["volumes"])
    node.run(f"mkdir -p {folders} {NODE}/var/log/pods/ml_trainer-0_{TRAINER_UID};"
             f"chmod 750 {NODE}/var/log/pods; mount --mkdir -t cgroup2 none {NODE}/cgroup")
    for init in POD["initContainers"]:
        node.run(container(init, node.ip))
    # rping is refused, which only the hooks see. The other makes a QP, and waits for a client.
    job = (f"{in_pod(TRAINER_UID)}; {shlex.join(NOBODY)} rping -c -a {other.ip} -p 7 || :;"
           f"exec {shlex.join(NOBODY)} env RDMASCOPE_TRACE_FOLDER={NODE}/run/rdmascope "
           f"LD_PRELOAD={BUILD}/librdmascope-trace.so ibv_rc_pingpong -g 0")
    with node.start(container(AGENT, node.ip)) as agent:
        health = AGENT["readinessProbe"]["httpGet"]["path"]
        agent.wait_for_output("serving http", timeout=START_SECONDS)
        wait_until(lambda: time.sleep(0.5) or " 200 " in get(health), "readiness", START_SECONDS)
        with node.start(job):
            def complete() -> bool:
                # Each look takes CPU from the guests.
                time.sleep(0.5)
                page = get("/metrics")
                wanted = "process_qps", "verbs_job_failed_connects_total", "verbs_job_traced_qps"
                return all(has(metric, page) for metric in wanted)

            wait_until(complete, "the pod's QP, its work and its refused connection")
            page = get("/metrics")
            top = node.run(container(AGENT, node.ip, ["rdmascope", "top", "--count", "1"]))
        assert "ml/trainer-0" in top.stdout
        assert 'rdmascope_port_watched{device="rxe0",port="1"} 1' in page
        assert 'rdmascope_port_tx_packets_total{device="rxe0",port="1"}' in page
        status = node.run(f"test -s {NODE}/var/log/rdmascope/rdmascope.jsonl &&"
                          f"cat /proc/{agent.pid}/task/*/status").stdout
        assert {int(mask, 16) for mask in re.findall(r"CapPrm:\t(\w+)", status)} == {KEPT}
        assert set(re.findall(r"(?:Uid|NoNewPrivs):\t(\d+)", status)) == {"65532", "1"}
    node.run(f"umount {NODE}/cgroup; rm -r {NODE}")


def test_a_device_of_another_namespace_is_named_as_unseen(fabric: Fabric) -> None:
    """rxe cannot be moved, so rdmascope moves instead. The kernel hides it alike either way."""
    guest, rdmascope = fabric.guests[2], shlex.join([*NOBODY, RDMASCOPE])
    script = (f"mount -t sysfs sysfs /sys; {rdmascope} doctor --json | tr -d '\\n'; echo;"
              f"{rdmascope} watch --duration 0.1")
    guest.run("rdma system set netns exclusive")
    try:
        output = guest.run(["unshare", "--net", "--mount", "sh", "-c", script]).stdout
    finally:
        # The kernel refuses until it has freed the namespace.
        wait_until(lambda: not guest.run("rdma system set netns shared", check=False).status,
                   "shared mode")
    checkup, report = output.split("\n", 1)
    named = "rxe0 is in another network namespace"
    (devices,) = (check for check in json.loads(checkup)["checks"] if check["id"] == "devices")
    assert devices["verdict"] == "unavailable" and named in json.dumps(devices)
    assert f"This is no all-clear: {named}" in " ".join(report.split())
