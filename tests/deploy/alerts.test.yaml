# For `promtool test rules`. Each case has a server that must fire beside ones that must not.
rule_files: [../../deploy/monitoring/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: missed deadlines fire for a lasting share of all sources, and not for a few tasks or a burst
    interval: 1m
    input_series:
      - {series: 'edgepick_outcomes_total{instance="late", source="service"}', values: 0+80x30}
      - {series: 'edgepick_outcomes_total{instance="late", source="fallback"}', values: 0+20x30}
      - {series: 'edgepick_missed_deadlines_total{instance="late", source="service"}', values: 0+2x30}
      - {series: 'edgepick_missed_deadlines_total{instance="late", source="fallback"}', values: 0+4x30}
      - {series: 'edgepick_outcomes_total{instance="fine", source="service"}', values: 0+100x30}
      - {series: 'edgepick_missed_deadlines_total{instance="fine", source="service"}', values: 0+4x30}
      - {series: 'edgepick_outcomes_total{instance="quiet", source="service"}', values: 0+2x30}
      - {series: 'edgepick_missed_deadlines_total{instance="quiet", source="service"}', values: 0+1x30}
      - {series: 'edgepick_outcomes_total{instance="burst", source="service"}', values: 0+100x30}
      - {series: 'edgepick_missed_deadlines_total{instance="burst", source="service"}', values: 0x17 90x12}
    alert_rule_test:
      - {alertname: EdgepickMissedDeadlines, eval_time: 9m}
      - alertname: EdgepickMissedDeadlines
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: late, severity: warning}
            exp_annotations: {summary: 6% of the tasks on late are late or fail.}

  - name: only an important kind fires for a small share of misses
    interval: 1m
    input_series:
      - {series: 'edgepick_tasks_total{site="hall", placement="edge", edge="a", kind="alarm", result="met"}', values: 0+97x40}
      - {series: 'edgepick_tasks_total{site="hall", placement="edge", edge="a", kind="alarm", result="late"}', values: 0+1x40}
      - {series: 'edgepick_tasks_total{site="hall", placement="edge", edge="a", kind="alarm", result="given_up"}', values: 0+2x40}
      - {series: 'edgepick_tasks_total{site="hall", placement="edge", edge="a", kind="alarm", result="retried"}', values: 0+50x40}
      - {series: 'edgepick_tasks_total{site="hall", placement="edge", edge="a", kind="video", result="met"}', values: 0+90x40}
      - {series: 'edgepick_tasks_total{site="hall", placement="edge", edge="a", kind="video", result="given_up"}', values: 0+10x40}
      - {series: 'edgepick_tasks_total{site="yard", placement="edge", edge="a", kind="alarm", result="met"}', values: 0+100x40}
      - {series: 'edgepick_tasks_total{site="yard", placement="edge", edge="a", kind="alarm", result="retried"}', values: 0+10x40}
      - {series: 'edgepick_kind_importance{site="hall", kind="alarm"}', values: 20x40}
      - {series: 'edgepick_kind_importance{site="hall", kind="video"}', values: 1x40}
      - {series: 'edgepick_kind_importance{site="yard", kind="alarm"}', values: 20x40}
    alert_rule_test:
      - alertname: EdgepickImportantKindMisses
        eval_time: 15m
        exp_alerts:
          - exp_labels: {site: hall, kind: alarm, severity: critical}
            exp_annotations: {summary: 3% of the alarm tasks at site hall miss.}

  - name: an edge that stays ejected fires, and one that is soon back does not
    interval: 1m
    input_series:
      - {series: 'edgepick_edge_health{site="hall", edge="broken", state="ejected"}', values: 1x10}
      - {series: 'edgepick_edge_health{site="hall", edge="blip", state="ejected"}', values: _x4 1 stale}
      - {series: 'edgepick_edge_health{site="hall", edge="well", state="healthy"}', values: 1x10}
    alert_rule_test:
      - alertname: EdgepickEdgeEjected
        eval_time: 8m
        exp_alerts:
          - exp_labels: {site: hall, edge: broken, state: ejected, severity: warning}
            exp_annotations: {summary: Edge broken at site hall is failing its tasks.}

  - name: a site needs capacity only if it both misses deadlines and has busy edges
    interval: 1m
    input_series:
      - {series: 'edgepick_tasks_total{site="full", placement="edge", edge="a", kind="k", result="met"}', values: 0+90x40}
      - {series: 'edgepick_tasks_total{site="full", placement="edge", edge="a", kind="k", result="given_up"}', values: 0+10x40}
      - {series: 'edgepick_tasks_total{site="idle", placement="edge", edge="a", kind="k", result="met"}', values: 0+90x40}
      - {series: 'edgepick_tasks_total{site="idle", placement="edge", edge="a", kind="k", result="late"}', values: 0+10x40}
      - {series: 'edgepick_tasks_total{site="busy", placement="edge", edge="a", kind="k", result="met"}', values: 0+100x40}
      - {series: 'edgepick_tasks_total{site="busy", placement="edge", edge="a", kind="k", result="late"}', values: 0+0x40}
      - {series: 'edgepick_edge_busy_ratio{site="full", edge="a"}', values: 0.9x40}
      - {series: 'edgepick_edge_workers{site="full", edge="a"}', values: 2x40}
      - {series: 'edgepick_edge_busy_ratio{site="idle", edge="a"}', values: 0.3x40}
      - {series: 'edgepick_edge_workers{site="idle", edge="a"}', values: 2x40}
      - {series: 'edgepick_edge_busy_ratio{site="busy", edge="a"}', values: 0.9x40}
      - {series: 'edgepick_edge_workers{site="busy", edge="a"}', values: 2x40}
    alert_rule_test:
      - alertname: EdgepickSiteNeedsCapacity
        eval_time: 30m
        exp_alerts:
          - exp_labels: {site: full, severity: warning}
            exp_annotations: {summary: "Site full has busy edges, and misses 10% of its deadlines."}

  - name: drift is relative to the delay, and needs enough tasks
    interval: 1m
    input_series:
      # Tasks of 0.1 s, off by 0.06 s. Only half of them ran where they were placed.
      - {series: 'edgepick_prediction_error_seconds_sum{instance="drifted"}', values: 0+3x40}
      - {series: 'edgepick_prediction_error_seconds_count{instance="drifted"}', values: 0+50x40}
      - {series: 'edgepick_task_delay_seconds_sum{instance="drifted", placement="edge"}', values: 0+2x40}
      - {series: 'edgepick_task_delay_seconds_count{instance="drifted", placement="edge"}', values: 0+50x40}
      - {series: 'edgepick_task_delay_seconds_sum{instance="drifted", placement="local"}', values: 0+8x40}
      - {series: 'edgepick_task_delay_seconds_count{instance="drifted", placement="local"}', values: 0+50x40}
      # Tasks of 10 s, off by 4 s.
      - {series: 'edgepick_prediction_error_seconds_sum{instance="slow"}', values: 0+400x40}
      - {series: 'edgepick_prediction_error_seconds_count{instance="slow"}', values: 0+100x40}
      - {series: 'edgepick_task_delay_seconds_sum{instance="slow", placement="edge"}', values: 0+1000x40}
      - {series: 'edgepick_task_delay_seconds_count{instance="slow", placement="edge"}', values: 0+100x40}
      - {series: 'edgepick_prediction_error_seconds_sum{instance="quiet"}', values: 0+5x40}
      - {series: 'edgepick_prediction_error_seconds_count{instance="quiet"}', values: 0+1x40}
      - {series: 'edgepick_task_delay_seconds_sum{instance="quiet", placement="edge"}', values: 0+1x40}
      - {series: 'edgepick_task_delay_seconds_count{instance="quiet", placement="edge"}', values: 0+1x40}
    alert_rule_test:
      - {alertname: EdgepickPredictionDrift, eval_time: 14m}
      - alertname: EdgepickPredictionDrift
        eval_time: 30m
        exp_alerts:
          - exp_labels: {instance: drifted, severity: warning}
            exp_annotations: {summary: Expected delays on drifted are off by 60% of the real ones.}

  - name: silent edges fire only if they outlast being forgotten
    interval: 1m
    input_series:
      - {series: 'edgepick_edges{instance="dead", state="silent"}', values: 2x20}
      - {series: 'edgepick_edges{instance="stand-in", state="silent"}', values: 5x11 0x8}
      - {series: 'edgepick_edges{instance="fine", state="silent"}', values: 0x20}
      - {series: 'edgepick_edges{instance="fine", state="draining"}', values: 1x20}
    alert_rule_test:
      - {alertname: EdgepickSilentEdges, eval_time: 11m}
      - alertname: EdgepickSilentEdges
        eval_time: 13m
        exp_alerts:
          - exp_labels: {instance: dead, state: silent, severity: warning}
            exp_annotations: {summary: 2 of the edges that devices offer to dead no longer report.}

  - name: shedding fires for either reason, even with no decisions, and not for a trickle
    interval: 1m
    input_series:
      - {series: 'edgepick_shed_total{instance="full", reason="overload"}', values: 0+60x20}
      - {series: 'edgepick_shed_total{instance="full", reason="abandoned"}', values: 0+60x20}
      - {series: 'edgepick_decisions_total{instance="full", placement="edge"}', values: 0+10000x20}
      - {series: 'edgepick_shed_total{instance="stuck", reason="abandoned"}', values: 0+60x20}
      - {series: 'edgepick_decisions_total{instance="stuck", placement="edge"}', values: 7x20}
      - {series: 'edgepick_shed_total{instance="busy", reason="abandoned"}', values: 0+60x20}
      - {series: 'edgepick_decisions_total{instance="busy", placement="edge"}', values: 0+10000x20}
      - {series: 'edgepick_shed_total{instance="quiet", reason="abandoned"}', values: 0+1x20}
      - {series: 'edgepick_decisions_total{instance="quiet", placement="edge"}', values: 0+10x20}
    alert_rule_test:
      - {alertname: EdgepickShedding, eval_time: 4m}
      - alertname: EdgepickShedding
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: full, severity: critical}
            exp_annotations: {summary: full is shedding 2 calls a second.}
          - exp_labels: {instance: stuck, severity: critical}
            exp_annotations: {summary: stuck is shedding 1 calls a second.}

  - name: saturation fires when it lasts, and not for a busy server or a short flood
    interval: 1m
    input_series:
      - {series: 'edgepick_busy_seconds_total{instance="flooded"}', values: 0+57x20}
      - {series: 'edgepick_busy_seconds_total{instance="busy"}', values: 0+48x20}
      - {series: 'edgepick_busy_seconds_total{instance="brief"}', values: 0x6 60+60x13}
    alert_rule_test:
      - {alertname: EdgepickSaturated, eval_time: 4m}
      - alertname: EdgepickSaturated
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: flooded, severity: critical}
            exp_annotations: {summary: "flooded is busy 95% of the time, and may be refusing calls."}

  - name: one refused reload fires at once, for an hour
    interval: 1m
    input_series:
      - {series: 'edgepick_policy_reloads_total{instance="bad", result="refused"}', values: 0x4 1x70}
      - {series: 'edgepick_policy_reloads_total{instance="good", result="refused"}', values: 0x75}
      - {series: 'edgepick_policy_reloads_total{instance="good", result="loaded"}', values: 0x4 1x70}
    alert_rule_test:
      - {alertname: EdgepickPolicyReloadFailed, eval_time: 4m}
      - alertname: EdgepickPolicyReloadFailed
        eval_time: 5m
        exp_alerts: &refused
          - exp_labels: {instance: bad, result: refused, severity: warning}
            exp_annotations:
              summary: bad refused a policy file in the last hour, and could not restart with it.
      - {alertname: EdgepickPolicyReloadFailed, eval_time: 60m, exp_alerts: *refused}
      - {alertname: EdgepickPolicyReloadFailed, eval_time: 70m}

  - name: a server that is down fires, and a target of another kind does not
    interval: 1m
    input_series:
      - {series: 'up{job="a", instance="down"}', values: 1 1 0x30}
      - {series: 'edgepick_policy_info{job="a", instance="down"}', values: 1 1 stale}
      - {series: 'up{job="a", instance="fine"}', values: 1x32}
      - {series: 'edgepick_policy_info{job="a", instance="fine"}', values: 1x32}
      - {series: 'up{job="b", instance="database"}', values: 0x32}
    alert_rule_test:
      - {alertname: EdgepickServerDown, eval_time: 3m}
      - alertname: EdgepickServerDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {job: a, instance: down, severity: critical}
            exp_annotations: {summary: down does not answer scrapes.}

  - name: a refused credential fires at once, and a loaded one does not
    interval: 1m
    input_series:
      - {series: 'edgepick_credential_reloads_total{instance="bad", result="refused"}', values: 0x4 1x70}
      - {series: 'edgepick_credential_reloads_total{instance="good", result="loaded"}', values: 0x4 1x70}
    alert_rule_test:
      - {alertname: EdgepickCredentialReloadFailed, eval_time: 4m}
      - alertname: EdgepickCredentialReloadFailed
        eval_time: 5m
        exp_alerts:
          - exp_labels: {instance: bad, result: refused, severity: critical}
            exp_annotations:
              summary: bad refused a TLS or token file in the last hour, and kept the old one.
      - {alertname: EdgepickCredentialReloadFailed, eval_time: 70m}

  - name: a certificate fires in its last week, until it is renewed
    interval: 1m
    input_series:
      # 605,400 s is 7 days and 10 minutes.
      - {series: 'edgepick_certificate_expiry_timestamp_seconds{instance="old"}', values: 605400x19 9000000x10}
      - {series: 'edgepick_certificate_expiry_timestamp_seconds{instance="plain"}', values: Inf Inf Inf}
    alert_rule_test:
      - {alertname: EdgepickCertificateExpiring, eval_time: 2m}
      - {alertname: EdgepickCertificateExpiring, eval_time: 9m}
      - alertname: EdgepickCertificateExpiring
        eval_time: 11m
        exp_alerts:
          - exp_labels: {instance: old, severity: warning}
            exp_annotations: {summary: The certificate of old has less than 7 days left.}
      - {alertname: EdgepickCertificateExpiring, eval_time: 25m}
