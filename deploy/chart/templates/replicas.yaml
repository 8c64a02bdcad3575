{{- $name := include "edgepick.name" . }}
{{- $replica := list . "replica" }}
{{- $secrets := .Values.secrets }}
{{- $policy := .Values.policy }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}-replica
  labels: {{- include "edgepick.labels" $replica | nindent 4 }}
spec:
  serviceName: {{ $name }}-replica-metrics
  replicas: {{ int .Values.replicas.count }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "edgepick.selector" $replica | nindent 6 }}
  template:
    metadata:
      labels: {{- include "edgepick.labels" $replica | nindent 8 }}
      annotations: {{ toJson .Values.replicas.podAnnotations }}
    spec:
      {{- include "edgepick.podSettings" $replica | nindent 6 }}
      containers:
        - name: edgepick
          image: {{ quote .Values.image }}
          args:
            - serve
            - --listen=0.0.0.0:50051
            - --metrics-listen=0.0.0.0:9464
            - --policy={{ if $policy.configMap }}/etc/edgepick/policy/{{ end }}{{ $policy.name }}
            {{- if $secrets.internalTls }}
            - --tls-cert=/etc/edgepick/internal/tls.crt
            - --tls-key=/etc/edgepick/internal/tls.key
            - --tls-client-ca=/etc/edgepick/internal/ca.crt
            {{- else }}
            - --allow-unauthenticated
            {{- end }}
            {{- if $secrets.tokens }}
            - --token-file=/etc/edgepick/tokens/tokens
            {{- end }}
          {{- include "edgepick.containerSettings" $replica | nindent 10 }}
          resources: {{ toJson .Values.replicas.resources }}
          volumeMounts:
            {{- if $policy.configMap }}
            - {name: policy, mountPath: /etc/edgepick/policy, readOnly: true}  # a subPath would never be updated
            {{- end }}
            {{- if $secrets.internalTls }}
            - {name: internal, mountPath: /etc/edgepick/internal, readOnly: true}
            {{- end }}
            {{- if $secrets.tokens }}
            - {name: tokens, mountPath: /etc/edgepick/tokens, readOnly: true}
            {{- end }}
      volumes:
        {{- with $policy.configMap }}
        - name: policy
          configMap: {name: {{ quote . }}}
        {{- end }}
        {{- with $secrets.internalTls }}
        - name: internal
          secret: {secretName: {{ quote . }}, defaultMode: 288}  # 0440
        {{- end }}
        {{- with $secrets.tokens }}
        - name: tokens
          secret: {secretName: {{ quote . }}, defaultMode: 288}
        {{- end }}
