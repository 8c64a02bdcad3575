{{- $name := include "edgepick.name" . }}
{{- $proxy := list . "proxy" }}
{{- $secrets := .Values.secrets }}
{{- $config := include "edgepick.haproxy" . }}
{{- $pinned := include "edgepick.pinnedSites" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-proxy
  labels: {{- include "edgepick.labels" $proxy | nindent 4 }}
data:
  haproxy.cfg: | {{- nindent 4 $config }}
  pinned.map: {{ quote $pinned }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-proxy
  labels: {{- include "edgepick.labels" $proxy | nindent 4 }}
spec:
  replicas: {{ int .Values.proxy.count }}
  # Old and new proxies disagree on where some sites live, so all the new ones start at once.
  strategy:
    rollingUpdate: {maxSurge: 100%, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "edgepick.selector" $proxy | nindent 6 }}
  template:
    metadata:
      labels: {{- include "edgepick.labels" $proxy | nindent 8 }}
      annotations: {{ merge (dict "checksum/config" (print $config $pinned | sha256sum)) .Values.proxy.podAnnotations | toJson }}
    spec:
      {{- include "edgepick.podSettings" $proxy | nindent 6 }}
      containers:
        - name: haproxy
          image: {{ quote .Values.proxy.image }}
          command: [sh, -c, {{ include "edgepick.proxyScript" . | replace "$" "$$" | toJson }}]  # or Kubernetes would expand $(...)
          {{- include "edgepick.containerSettings" $proxy | nindent 10 }}
          resources: {{ toJson .Values.proxy.resources }}
          lifecycle:
            preStop:  # until the Service has stopped sending it connections
              exec: {command: [sleep, "5"]}
          volumeMounts:
            - {name: config, mountPath: /etc/edgepick/config, readOnly: true}
            {{- if $secrets.tls }}
            - {name: tls, mountPath: /etc/edgepick/tls, readOnly: true}
            {{- end }}
            {{- if $secrets.internalTls }}
            - {name: internal, mountPath: /etc/edgepick/internal, readOnly: true}
            {{- end }}
            {{- if $secrets.clientCa }}
            - {name: client-ca, mountPath: /etc/edgepick/client-ca, readOnly: true}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}-proxy}
        {{- with $secrets.tls }}
        - name: tls
          secret:
            secretName: {{ quote . }}
            defaultMode: 288  # 0440
            items:
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.crt.key}  # where HAProxy looks for it
        {{- end }}
        {{- with $secrets.internalTls }}
        - name: internal
          secret:
            secretName: {{ quote . }}
            defaultMode: 288
            items:
              - {key: ca.crt, path: ca.crt}
              - {key: tls.crt, path: tls.crt}
              - {key: tls.key, path: tls.crt.key}
        {{- end }}
        {{- with $secrets.clientCa }}
        - name: client-ca
          secret:
            secretName: {{ quote . }}
            items:
              - {key: ca.crt, path: ca.crt}
        {{- end }}
