{{- $name := include "edgepick.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "edgepick.labels" (list . "proxy") | nindent 4 }}
  annotations: {{ toJson .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "edgepick.selector" (list . "proxy") | nindent 4 }}
  ports:
    - {name: grpc, port: {{ int .Values.service.port }}, targetPort: grpc}

{{- /* An address for each replica that outlives its pods, so that no proxy acts on a stale DNS answer. */}}
{{- range $i := until (int .Values.replicas.count) }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-replica-{{ $i }}
  labels: {{- include "edgepick.labels" (list $ "replica") | nindent 4 }}
spec:
  publishNotReadyAddresses: true  # the proxies check its health, and use it before it counts as ready
  selector:
    statefulset.kubernetes.io/pod-name: {{ $name }}-replica-{{ $i }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
    - {name: health, port: 9464, targetPort: metrics}
{{- end }}

{{- /* Metrics have no credentials, so they stay off the Service that may face the world. */}}
{{- range $component := list "replica" "proxy" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-{{ $component }}-metrics
  labels: {{- include "edgepick.labels" (list $ $component) | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "edgepick.selector" (list $ $component) | nindent 4 }}
  ports:
    - {name: metrics, port: 9464, targetPort: metrics}
{{- end }}
