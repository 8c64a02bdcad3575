{{- range $component := list "replica" "proxy" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "edgepick.name" $ }}-{{ $component }}
  labels: {{- include "edgepick.labels" (list $ $component) | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "edgepick.selector" (list $ $component) | nindent 6 }}
{{- end }}
