{{- if .Values.networkPolicy }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "edgepick.name" . }}-replica
  labels: {{- include "edgepick.labels" (list . "replica") | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "edgepick.selector" (list . "replica") | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 50051}]
      from:
        - podSelector:
            matchLabels: {{- include "edgepick.selector" (list . "proxy") | nindent 14 }}
    - ports: [{port: 9464}]
{{- end }}
