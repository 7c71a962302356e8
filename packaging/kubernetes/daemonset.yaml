# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# An agent on each node: see docs/guides/kubernetes.md. Put your own registry in both images.
apiVersion: v1
kind: Namespace
metadata:
  name: rdmascope
  labels:
    # No stricter level allows the host's namespaces and folders.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rdmascope
  namespace: rdmascope
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rdmascope
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rdmascope
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9737"
    spec:
      # The kernel shows a device's counters only in the device's network namespace. The sysfs
      # that the runtime mounts is then the host's.
      hostNetwork: true
      # It lists only the QPs of the reader's PID namespace.
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      # Nodes with RDMA NICs are often tainted.
      tolerations:
        - operator: Exists
      securityContext:
        runAsUser: 0
        runAsGroup: 0
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The kubelet makes these folders for root alone, and the agent keeps only root's group.
        - name: folders
          image: rdmascope:latest
          imagePullPolicy: IfNotPresent
          command: [sh, -ec, "chmod 775 /run/rdmascope; chmod 770 /var/log/rdmascope"]
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: sockets, mountPath: /run/rdmascope}
            - {name: recordings, mountPath: /var/log/rdmascope}
      containers:
        - name: agent
          image: rdmascope:latest
          imagePullPolicy: IfNotPresent
          # Kubernetes gives capabilities only to root, so setpriv hands them to another user.
          # The agent then leaves SYS_ADMIN to its child, which hooks the RDMA modules.
          command:
            - setpriv
            - --no-new-privs
            - --reuid=65532
            - --inh-caps=-all,+bpf,+net_admin,+perfmon,+sys_admin
            - --ambient-caps=+bpf,+net_admin,+perfmon,+sys_admin
            - rdmascope
            - agent
          args:
            # The brackets suit IPv4 and IPv6 alike.
            - --http=[$(NODE_IP)]:9737
            - --jsonl=/var/log/rdmascope/rdmascope.jsonl
            - --group=root
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
          ports:
            - {name: metrics, containerPort: 9737}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            initialDelaySeconds: 60
            periodSeconds: 30
            timeoutSeconds: 10
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          # Kubernetes refuses allowPrivilegeEscalation: false beside SYS_ADMIN. setpriv sets it.
          securityContext:
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, NET_ADMIN, PERFMON, SYS_ADMIN, SETUID]
          volumeMounts:
            - {name: sockets, mountPath: /run/rdmascope}
            - {name: recordings, mountPath: /var/log/rdmascope}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
      volumes:
        - name: sockets
          hostPath: {path: /run/rdmascope, type: DirectoryOrCreate}
        - name: recordings
          hostPath: {path: /var/log/rdmascope, type: DirectoryOrCreate}
        - name: pod-logs
          hostPath: {path: /var/log/pods, type: Directory}
