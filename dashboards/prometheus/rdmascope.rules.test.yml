# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# promtool test rules rdmascope.rules.test.yml
rule_files: [rdmascope.rules.yml]
evaluation_interval: 1m
tests:
  - name: an agent that stops, beside one that goes on
    interval: 1m
    input_series:
      - series: rdmascope_last_update_timestamp_seconds{instance="bad"}
        values: 0+0x30
      - series: rdmascope_last_update_timestamp_seconds{instance="good"}
        values: 0+60x30
    alert_rule_test:
      - {alertname: RdmaAgentStale, eval_time: 9m, exp_alerts: []}
      - alertname: RdmaAgentStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: "bad: the agent last wrote 20m 0s ago"
              description: "See 'systemctl status rdmascope', and whether the disk is full."

  - name: an agent that cannot be scraped, beside a target that never was one
    interval: 1m
    input_series:
      - series: rdmascope_last_update_timestamp_seconds{instance="bad"}
        values: 0+60x5 stale
      - series: up{instance="bad"}
        values: 1+0x5 0+0x25
      - series: up{instance="other"}
        values: 0+0x30
    alert_rule_test:
      - {alertname: RdmaAgentDown, eval_time: 9m, exp_alerts: []}
      - alertname: RdmaAgentDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: "bad: the agent's metrics cannot be scraped"
              description: The agent has ended, its updates have stopped, or its host cannot be reached.

  - name: a saturated counter
    interval: 1m
    input_series:
      - series: rdmascope_port_counter_saturated{instance="bad",device="mlx5_0",port="1",counter="link_downs"}
        values: 1+0x30
      - series: rdmascope_port_counter_saturated{instance="good",device="mlx5_0",port="1",counter="link_downs"}
        values: 0+0x30
    alert_rule_test:
      - {alertname: RdmaCounterSaturated, eval_time: 14m, exp_alerts: []}
      - alertname: RdmaCounterSaturated
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: bad, device: mlx5_0, port: "1", counter: link_downs}
            exp_annotations:
              summary: "bad mlx5_0/1: link_downs is stuck at its maximum"
              description: "Its rate reads 0, and alerts on it cannot fire, until the counter is reset."

  - name: untracked packets now, and not those of long ago
    interval: 1m
    input_series:
      - series: rdmascope_untracked_packets_total{instance="bad"}
        values: 0+5x30
      - series: rdmascope_untracked_packets_total{instance="good"}
        values: 500+0x30
    alert_rule_test:
      - {alertname: RdmaFlowTableFull, eval_time: 9m, exp_alerts: []}
      - alertname: RdmaFlowTableFull
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: bad}
            exp_annotations:
              summary: "bad: packets go untracked"
              description: "Raise max-flows, or lower idle-timeout."

  - name: a port that goes down, and not one that never was up
    interval: 1m
    input_series:
      - series: rdmascope_port_up{instance="bad",device="mlx5_0",port="1"}
        values: 1+0x4 0+0x25
      - series: rdmascope_port_up{instance="unused",device="mlx5_0",port="1"}
        values: 0+0x30
      - series: rdmascope_port_up{instance="good",device="mlx5_0",port="1"}
        values: 1+0x30
    alert_rule_test:
      - {alertname: RdmaPortDown, eval_time: 6m, exp_alerts: []}
      - alertname: RdmaPortDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: "bad mlx5_0/1 is down"
              description: "It was up within the last day. Check the cable and the switch port."

  - name: three link downs by counter or by state, and not one
    interval: 1m
    input_series:
      - series: rdmascope_port_link_downs_total{instance="counted",device="mlx5_0",port="1"}
        values: 7+0x15 8 9 10+0x10
      - series: rdmascope_port_up{instance="counted",device="mlx5_0",port="1"}
        values: 1+0x30
      - series: rdmascope_port_up{instance="seen",device="mlx5_0",port="1"}
        values: 1+0x14 0 1 0 1 0 1+0x10
      - series: rdmascope_port_link_downs_total{instance="once",device="mlx5_0",port="1"}
        values: 7+0x15 8+0x14
      - series: rdmascope_port_up{instance="once",device="mlx5_0",port="1"}
        values: 1+0x15 0 1+0x13
    alert_rule_test:
      - {alertname: RdmaLinkFlapping, eval_time: 17m, exp_alerts: []}
      - alertname: RdmaLinkFlapping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: counted, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: "counted mlx5_0/1 keeps going down"
              description: "Three times or more in 15 minutes. Check the cable and the transceivers."
          - exp_labels: {severity: warning, instance: seen, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: "seen mlx5_0/1 keeps going down"
              description: "Three times or more in 15 minutes. Check the cable and the transceivers."

  - name: one new failure, and not old ones
    interval: 1m
    input_series:
      - series: rdmascope_port_retries_exceeded_total{instance="bad",device="mlx5_0",port="1"}
        values: 3+0x18 4+0x10
      - series: rdmascope_port_retries_exceeded_total{instance="good",device="mlx5_0",port="1"}
        values: 3+0x30
    alert_rule_test:
      - {alertname: RdmaRetriesExceeded, eval_time: 18m, exp_alerts: []}
      - alertname: RdmaRetriesExceeded
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: "bad mlx5_0/1: requests failed with retry exceeded"
              description: "Their QPs are in error. 'rdmascope top' on the host names the owners."

  - name: loss as a share of packets, and not on a port that is nearly idle
    interval: 1m
    input_series:
      - series: rdmascope_port_out_of_sequence_total{instance="bad",device="mlx5_0",port="1"}
        values: 0+60x30
      - series: rdmascope_port_rx_packets_total{instance="bad",device="mlx5_0",port="1"}
        values: 0+60000x30
      - series: rdmascope_port_out_of_sequence_total{instance="busy",device="mlx5_0",port="1"}
        values: 0+60x30
      - series: rdmascope_port_rx_packets_total{instance="busy",device="mlx5_0",port="1"}
        values: 0+6000000x30
      - series: rdmascope_port_out_of_sequence_total{instance="idle",device="mlx5_0",port="1"}
        values: 0+1x30
      - series: rdmascope_port_rx_packets_total{instance="idle",device="mlx5_0",port="1"}
        values: 0+60x30
    alert_rule_test:
      - {alertname: RdmaPortLoss, eval_time: 9m, exp_alerts: []}
      - alertname: RdmaPortLoss
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: "bad mlx5_0/1: 0.1% of packets arrive after a gap"
              description: "Look for discards on the switches, and run 'rdmascope doctor' to check PFC."

  - name: steady resends, and not a few
    interval: 1m
    input_series:
      - series: rdmascope_port_resends_total{instance="bad",device="mlx5_0",port="1"}
        values: 0+300x30
      - series: rdmascope_port_resends_total{instance="good",device="mlx5_0",port="1"}
        values: 0+30x30
    alert_rule_test:
      - {alertname: RdmaPortResends, eval_time: 9m, exp_alerts: []}
      - alertname: RdmaPortResends
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: "bad mlx5_0/1: 5 timeouts or resends a second"
              description: "Requests or their answers are lost or late. Look for discards and for pause."

  - name: a slow receiver, and not an occasional one
    interval: 1m
    input_series:
      - series: rdmascope_port_out_of_buffer_total{instance="bad",device="mlx5_0",port="1"}
        values: 0+3000x30
      - series: rdmascope_port_out_of_buffer_total{instance="good",device="mlx5_0",port="1"}
        values: 0+300x30
    alert_rule_test:
      - {alertname: RdmaReceiverNotReady, eval_time: 9m, exp_alerts: []}
      - alertname: RdmaReceiverNotReady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: "bad mlx5_0/1: 50 messages a second find no receive posted"
              description: "An application on this host posts receives too slowly. It is not the network."

  - name: many marks, and not the few that congestion control lives on
    interval: 1m
    input_series:
      - series: rdmascope_port_ecn_ce_total{instance="bad",device="mlx5_0",port="1"}
        values: 0+6000x30
      - series: rdmascope_port_rx_packets_total{instance="bad",device="mlx5_0",port="1"}
        values: 0+60000x30
      - series: rdmascope_port_ecn_ce_total{instance="good",device="mlx5_0",port="1"}
        values: 0+600x30
      - series: rdmascope_port_rx_packets_total{instance="good",device="mlx5_0",port="1"}
        values: 0+60000x30
    alert_rule_test:
      - {alertname: RdmaCongestion, eval_time: 14m, exp_alerts: []}
      - alertname: RdmaCongestion
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, device: mlx5_0, port: "1"}
            exp_annotations:
              summary: "bad mlx5_0/1: 10% of packets arrive marked CE"
              description: "A queue on the way to this port stays full. Look for incast and uneven ECMP."

  - name: pause by priority and direction
    interval: 1m
    input_series:
      - series: rdmascope_port_pause_seconds_total{instance="bad",device="mlx5_0",port="1",priority="3",direction="sent"}
        values: 0+15x30
      - series: rdmascope_port_pause_seconds_total{instance="bad",device="mlx5_0",port="1",priority="3",direction="received"}
        values: 0+1x30
    alert_rule_test:
      - {alertname: RdmaPaused, eval_time: 4m, exp_alerts: []}
      - alertname: RdmaPaused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, device: mlx5_0, port: "1", priority: "3", direction: sent}
            exp_annotations:
              summary: "bad mlx5_0/1: pause sent on priority 3 for 25% of the time"
              description: "Sent means that this host is not draining; received, that the switch is not."

  - name: resends after loss, and not a few, nor those that RNR explains
    interval: 1m
    input_series:
      - series: rdmascope_peer_rdma_packets_total{instance="bad",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+60000x30
      - series: rdmascope_peer_retransmitted_total{instance="bad",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+3000x30
      - series: rdmascope_peer_naks_sequence_total{instance="bad",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+100x30
      - series: rdmascope_peer_timeouts_total{instance="bad",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+0x30
      - series: rdmascope_peer_naks_rnr_total{instance="bad",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+0x30
      - series: rdmascope_peer_rdma_packets_total{instance="good",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+60000x30
      - series: rdmascope_peer_retransmitted_total{instance="good",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+60x30
      - series: rdmascope_peer_naks_sequence_total{instance="good",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+6x30
      - series: rdmascope_peer_timeouts_total{instance="good",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+0x30
      - series: rdmascope_peer_naks_rnr_total{instance="good",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+0x30
      - series: rdmascope_peer_rdma_packets_total{instance="rnr",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+60000x30
      - series: rdmascope_peer_retransmitted_total{instance="rnr",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+3000x30
      - series: rdmascope_peer_naks_sequence_total{instance="rnr",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+0x30
      - series: rdmascope_peer_timeouts_total{instance="rnr",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+0x30
      - series: rdmascope_peer_naks_rnr_total{instance="rnr",src="192.0.2.1",dst="192.0.2.2"}
        values: 0+3000x30
    alert_rule_test:
      - {alertname: RdmaPeerLoss, eval_time: 9m, exp_alerts: []}
      - alertname: RdmaPeerLoss
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, src: 192.0.2.1, dst: 192.0.2.2}
            exp_annotations:
              summary: "192.0.2.1 to 192.0.2.2: 5% of packets are resends"
              description: "'rdmascope top' on bad says on which side they are lost."

  - name: an error with its owner, and not a warning
    interval: 1m
    input_series:
      - series: rdmascope_finding_info{instance="bad",id="no-response",severity="error",dst="192.0.2.2",command="train",slurm_job="42"}
        values: _x15 1+0x10
      - series: rdmascope_port_retries_exceeded_total{instance="bad",device="mlx5_0",port="1"}
        values: 0+1x30
      - series: rdmascope_finding_info{instance="bad",id="retries-exceeded",severity="error"}
        values: 1+0x30
      - series: rdmascope_finding_info{instance="slow",id="packet-loss",severity="warning"}
        values: 1+0x30
    alert_rule_test:
      - {alertname: RdmaConnectionFailing, eval_time: 10m, exp_alerts: []}
      - alertname: RdmaConnectionFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad, id: no-response, dst: 192.0.2.2, command: train, slurm_job: "42"}
            exp_annotations:
              summary: "bad: no-response to 192.0.2.2 in train, job 42"
              description: "The agent's log has the evidence and a next step."

  - name: used-up retries that no counter shows, and a link that stays degraded
    interval: 1m
    input_series:
      - series: rdmascope_finding_info{instance="old",id="retries-exceeded",severity="error"}
        values: 1+0x30
      - series: rdmascope_finding_info{instance="bad",id="link-degraded",severity="warning",port="mlx5_0/1"}
        values: 1+0x30
    alert_rule_test:
      - alertname: RdmaConnectionFailing
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, instance: old, id: retries-exceeded}
            exp_annotations:
              summary: "old: retries-exceeded"
              description: "The agent's log has the evidence and a next step."
      - {alertname: RdmaLinkUnhealthy, eval_time: 4m, exp_alerts: []}
      - alertname: RdmaLinkUnhealthy
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, id: link-degraded, port: mlx5_0/1}
            exp_annotations:
              summary: "bad mlx5_0/1: link-degraded"
              description: "The agent's log has the evidence and a next step."

  - name: limits that stay unmet, and not one that was for a moment
    interval: 1m
    input_series:
      - series: rdmascope_limit_met{instance="bad",dst="192.0.2.2"}
        values: 0+0x30
      - series: rdmascope_limit_met{instance="bad",dst="192.0.2.3",dst_qp="17"}
        values: 0+0x30
      - series: rdmascope_limit_met{instance="good",dst="192.0.2.2"}
        values: 1+0x17 0 0 0 1+0x9
    alert_rule_test:
      - {alertname: RdmaLimitNotMet, eval_time: 4m, exp_alerts: []}
      - alertname: RdmaLimitNotMet
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad, dst: 192.0.2.2}
            exp_annotations:
              summary: "bad: the limit to 192.0.2.2 is not met"
              description: "'rdmascope limit list' on the host says why, and what to change."
          - exp_labels: {severity: warning, instance: bad, dst: 192.0.2.3, dst_qp: "17"}
            exp_annotations:
              summary: "bad: the limit to 192.0.2.3 QP 17 is not met"
              description: "'rdmascope limit list' on the host says why, and what to change."

  - name: a forged message now, and not those of long ago
    interval: 1m
    input_series:
      - series: rdmascope_control_messages_forged_total{instance="bad"}
        values: 0+0x15 1+0x15
      - series: rdmascope_control_messages_forged_total{instance="good"}
        values: 9+0x30
    alert_rule_test:
      - {alertname: RdmaForgedGrants, eval_time: 10m, exp_alerts: []}
      - {alertname: RdmaForgedGrants, eval_time: 30m, exp_alerts: []}
      - alertname: RdmaForgedGrants
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations:
              summary: "bad: the agent is refusing forged messages"
              description: "A peer has another peer-key, or something else is sending to the agents' port."
