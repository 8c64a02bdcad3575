{{- $name := include "edgepick.name" . }}
{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
{{- range $component := list "replica" "proxy" }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}-{{ $component }}
  labels: {{ merge (dict) $monitoring.labels (include "edgepick.labels" (list $ $component) | fromYaml) | toJson }}
spec:
  selector:
    matchLabels: {{- include "edgepick.selector" (list $ $component) | nindent 6 }}
  endpoints:
    - port: metrics
      interval: 15s
      relabelings:  # a replica keeps its name through a restart, but not its address
        - {action: replace, sourceLabels: [__meta_kubernetes_pod_name], targetLabel: instance}
{{- end }}
{{- end }}
{{- with $monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{ merge (dict) $monitoring.labels (include "edgepick.labels" (list $ "replica") | fromYaml) | toJson }}
spec:
  groups: {{ (fromYaml .).groups | required "monitoring.alerts must be a rule file's text: give it with --set-file" | toJson }}
{{- end }}
