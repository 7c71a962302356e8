# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Alerts on rdmascope's metrics. The thresholds suit a lossless fabric; raise them for a lossy one.
groups:
  - name: rdmascope-agent
    rules:
      # node_exporter goes on serving the last file of an agent that has stopped.
      - alert: RdmaAgentStale
        expr: time() - rdmascope_last_update_timestamp_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the agent last wrote {{ $value | humanizeDuration }} ago"
          description: See 'systemctl status rdmascope', and whether the disk is full.

      # With --http the metrics vanish instead. A target that is taken out of Prometheus has no 'up'.
      - alert: RdmaAgentDown
        expr: up == 0 and on (job, instance) last_over_time(rdmascope_last_update_timestamp_seconds[7d])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the agent's metrics cannot be scraped"
          description: The agent has ended, its updates have stopped, or its host cannot be reached.

      - alert: RdmaCounterSaturated
        expr: rdmascope_port_counter_saturated == 1
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}/{{ $labels.port }}: {{ $labels.counter }} is stuck at its maximum"
          description: Its rate reads 0, and alerts on it cannot fire, until the counter is reset.

      - alert: RdmaFlowTableFull
        expr: increase(rdmascope_untracked_packets_total[5m]) > 0
        for: 10m
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }}: packets go untracked"
          description: Raise max-flows, or lower idle-timeout.

  - name: rdmascope-ports
    rules:
      # A port that has never had a cable is no news.
      - alert: RdmaPortDown
        expr: rdmascope_port_up == 0 and max_over_time(rdmascope_port_up[1d]) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}/{{ $labels.port }} is down"
          description: It was up within the last day. Check the cable and the switch port.

      # Not every driver counts link downs; a fall and a rise of the state are one.
      - alert: RdmaLinkFlapping
        expr: |
          increase(rdmascope_port_link_downs_total[15m]) > 2.5
          or resets(rdmascope_port_up[15m]) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}/{{ $labels.port }} keeps going down"
          description: Three times or more in 15 minutes. Check the cable and the transceivers.

      - alert: RdmaLinkUnhealthy
        expr: |
          max by (instance, id, port) (
            rdmascope_finding_info{id=~"link-errors|link-degraded|corrupt-packets|packet-discards"}
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.port }}: {{ $labels.id }}"
          description: The agent's log has the evidence and a next step.

      - alert: RdmaRetriesExceeded
        expr: increase(rdmascope_port_retries_exceeded_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}/{{ $labels.port }}: requests failed with retry exceeded"
          description: Their QPs are in error. 'rdmascope top' on the host names the owners.

      - alert: RdmaPortLoss
        expr: |
          rate(rdmascope_port_out_of_sequence_total[5m])
            / (rate(rdmascope_port_rx_packets_total[5m]) > 10) > 0.0001
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}/{{ $labels.port }}: {{ $value | humanizePercentage }} of packets arrive after a gap"
          description: Look for discards on the switches, and run 'rdmascope doctor' to check PFC.

      - alert: RdmaPortResends
        expr: rate(rdmascope_port_resends_total[5m]) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}/{{ $labels.port }}: {{ $value | humanize }} timeouts or resends a second"
          description: Requests or their answers are lost or late. Look for discards and for pause.

      - alert: RdmaReceiverNotReady
        expr: rate(rdmascope_port_out_of_buffer_total[5m]) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}/{{ $labels.port }}: {{ $value | humanize }} messages a second find no receive posted"
          description: An application on this host posts receives too slowly. It is not the network.

      - alert: RdmaCongestion
        expr: |
          rate(rdmascope_port_ecn_ce_total[5m])
            / (rate(rdmascope_port_rx_packets_total[5m]) > 10) > 0.05
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}/{{ $labels.port }}: {{ $value | humanizePercentage }} of packets arrive marked CE"
          description: A queue on the way to this port stays full. Look for incast and uneven ECMP.

      - alert: RdmaPaused
        expr: rate(rdmascope_port_pause_seconds_total[5m]) > 0.05
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} {{ $labels.device }}/{{ $labels.port }}: pause {{ $labels.direction }} on priority {{ $labels.priority }} for {{ $value | humanizePercentage }} of the time"
          description: Sent means that this host is not draining; received, that the switch is not.

  - name: rdmascope-packets
    rules:
      - alert: RdmaPeerLoss
        expr: |
          rate(rdmascope_peer_retransmitted_total[5m])
            / (rate(rdmascope_peer_rdma_packets_total[5m]) > 10) > 0.01
          unless rate(rdmascope_peer_naks_rnr_total[5m])
            > rate(rdmascope_peer_naks_sequence_total[5m]) + rate(rdmascope_peer_timeouts_total[5m])
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.src }} to {{ $labels.dst }}: {{ $value | humanizePercentage }} of packets are resends"
          description: "'rdmascope top' on {{ $labels.instance }} says on which side they are lost."

      # Ports have their own alert for retries-exceeded.
      # RdmaRetriesExceeded has those that the driver counts, and not those that were inferred.
      - alert: RdmaConnectionFailing
        expr: |
          max without (severity) (
            rdmascope_finding_info{severity="error", id!="retries-exceeded"}
            or (
              rdmascope_finding_info{id="retries-exceeded"}
              unless on (instance) increase(rdmascope_port_retries_exceeded_total[5m]) > 0
            )
          )
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }}: {{ $labels.id }}{{ with $labels.dst }} to {{ . }}{{ end }}{{ with $labels.command }} in {{ . }}{{ end }}{{ with $labels.slurm_job }}, job {{ . }}{{ end }}{{ with $labels.pod_name }}, pod {{ $labels.pod_namespace }}/{{ . }}{{ end }}"
          description: The agent's log has the evidence and a next step.

  - name: rdmascope-control
    rules:
      - alert: RdmaLimitNotMet
        expr: rdmascope_limit_met == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the limit to {{ $labels.dst }}{{ with $labels.dst_qp }} QP {{ . }}{{ end }} is not met"
          description: "'rdmascope limit list' on the host says why, and what to change."

      - alert: RdmaForgedGrants
        expr: increase(rdmascope_control_messages_forged_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }}: the agent is refusing forged messages"
          description: A peer has another peer-key, or something else is sending to the agents' port.
