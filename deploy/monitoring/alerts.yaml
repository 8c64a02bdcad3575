# Each alert is for one server, and keeps its target's labels, whatever the job is called.
groups:
  - name: edgepick
    rules:
      - alert: EdgepickMissedDeadlines
        expr: |
          sum without (source) (rate(edgepick_missed_deadlines_total[5m]))
            / sum without (source) (rate(edgepick_outcomes_total[5m])) > 0.05
          and sum without (source) (increase(edgepick_outcomes_total[5m])) >= 50
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the tasks on {{ $labels.instance }} are late or fail."

      - alert: EdgepickImportantKindMisses
        expr: |
          1 - sum without (placement, edge, result) (rate(edgepick_tasks_total{result="met"}[5m]))
            / sum without (placement, edge, result) (rate(edgepick_tasks_total{result!="retried"}[5m])) > 0.01
          and sum without (placement, edge, result) (increase(edgepick_tasks_total{result=~"late|failed|given_up"}[5m])) >= 3
          and edgepick_kind_importance > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.kind }} tasks at site {{ $labels.site }} miss."

      - alert: EdgepickEdgeEjected
        # A probe that succeeds now and then does not make an edge well.
        expr: max_over_time(edgepick_edge_health{state=~"ejected|losing_tasks"}[1m])
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "Edge {{ $labels.edge }} at site {{ $labels.site }} is failing its tasks."

      - alert: EdgepickSiteNeedsCapacity
        # Misses beside idle edges have some other cause.
        expr: |
          sum without (placement, edge, kind, result) (rate(edgepick_tasks_total{result=~"late|given_up"}[10m]))
            / sum without (placement, edge, kind, result) (rate(edgepick_tasks_total{result!="retried"}[10m])) > 0.02
          and sum without (edge) (avg_over_time(edgepick_edge_busy_ratio[10m]) * edgepick_edge_workers)
            / sum without (edge) (edgepick_edge_workers) > 0.75
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Site {{ $labels.site }} has busy edges, and misses {{ $value | humanizePercentage }} of its deadlines."

      - alert: EdgepickPredictionDrift
        # The mean error, as a share of the mean delay, so that one threshold suits quick and slow tasks.
        expr: |
          rate(edgepick_prediction_error_seconds_sum[15m]) / rate(edgepick_prediction_error_seconds_count[15m])
            / (sum without (placement) (rate(edgepick_task_delay_seconds_sum[15m]))
              / sum without (placement) (rate(edgepick_task_delay_seconds_count[15m]))) > 0.5
          and increase(edgepick_prediction_error_seconds_count[15m]) >= 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Expected delays on {{ $labels.instance }} are off by {{ $value | humanizePercentage }} of the real ones."

      - alert: EdgepickSilentEdges
        expr: edgepick_edges{state="silent"} > 0
        # An edge that was retired, or whose site went back to another replica, is silent for 10 minutes.
        for: 12m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the edges that devices offer to {{ $labels.instance }} no longer report."

      - alert: EdgepickShedding
        # A device that goes away abandons a call now and then, so a few do not count.
        expr: |
          sum without (reason) (rate(edgepick_shed_total[2m]))
            > 0.01 * sum without (placement) (rate(edgepick_decisions_total[2m]))
          and sum without (reason) (increase(edgepick_shed_total[2m])) >= 10
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is shedding {{ $value | humanize }} calls a second."

      - alert: EdgepickSaturated
        # gRPC refuses a flood's surplus before the server can count it, so only this shows such an overload.
        expr: rate(edgepick_busy_seconds_total[2m]) > 0.85
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is busy {{ $value | humanizePercentage }} of the time, and may be refusing calls."

      - alert: EdgepickPolicyReloadFailed
        expr: increase(edgepick_policy_reloads_total{result="refused"}[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a policy file in the last hour, and could not restart with it."

      - alert: EdgepickServerDown
        expr: up == 0 and on (job, instance) last_over_time(edgepick_policy_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer scrapes."

      - alert: EdgepickCredentialReloadFailed
        expr: increase(edgepick_credential_reloads_total{result="refused"}[1h]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} refused a TLS or token file in the last hour, and kept the old one."

      - alert: EdgepickCertificateExpiring
        expr: edgepick_certificate_expiry_timestamp_seconds - time() < 7 * 86400
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has less than 7 days left."
