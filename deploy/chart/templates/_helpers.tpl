{{/* The Service that clients call. Every other name starts with it. */}}
{{- define "edgepick.name" -}}
{{- contains "edgepick" .Release.Name | ternary .Release.Name (printf "%s-edgepick" .Release.Name) -}}
{{- end }}

{{/* The rest take (list $ COMPONENT), where that is "replica" or "proxy". */}}
{{- define "edgepick.selector" -}}
app.kubernetes.io/name: edgepick
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "edgepick.labels" -}}
{{ include "edgepick.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "edgepick.podSettings" -}}
{{- $values := (first .).Values }}
{{- $own := eq (last .) "proxy" | ternary $values.proxy $values.replicas -}}
automountServiceAccountToken: false
enableServiceLinks: false  # their variables would start with EDGEPICK_, as the server's options do
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels: {{- include "edgepick.selector" . | nindent 8 }}
nodeSelector: {{ toJson $own.nodeSelector }}
tolerations: {{ toJson $own.tolerations }}
{{- with $values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "edgepick.containerSettings" -}}
ports:
  - {name: grpc, containerPort: 50051}
  - {name: metrics, containerPort: 9464}
# Kubernetes' gRPC probes do not speak TLS, so these use the metrics port.
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 1
  failureThreshold: 180
readinessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 2
  {{- if eq (last .) "replica" }}
  # A replica has its sites back before an update or an eviction stops the next. minReadySeconds would not
  # do: disruption budgets ignore it, and so do parallel StatefulSets before Kubernetes 1.34.
  successThreshold: 8
  {{- end }}
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: 5
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
{{- end }}
