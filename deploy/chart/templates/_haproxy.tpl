{{- define "edgepick.haproxy" -}}
{{- $name := include "edgepick.name" . }}
{{- $count := int .Values.replicas.count }}
{{- $secrets := .Values.secrets -}}
global
  nbthread {{ int .Values.proxy.threads }}
  maxconn {{ add .Values.proxy.maxConnections 100 }}  # the rest are for probes
  hard-stop-after 5s  # a busy stream never ends by itself
  tune.h2.max-concurrent-streams 512  # as on a replica
  ssl-default-bind-options ssl-min-ver TLSv1.2

defaults
  mode http
  timeout connect 2s
  timeout check 2s
  timeout http-request 10s
  timeout http-keep-alive 60s
  # Longer than a replica lets a stream idle, so that it is the replica that ends one, with a status.
  timeout client 70s
  timeout server 70s
  # A device would rather decide by itself than wait. Another replica would split its site.
  retries 0
  # A replica is fair between connections, so each client gets one of its own unless told otherwise.
  http-reuse {{ .Values.proxy.shareConnections | ternary "always" "never" }}
  # These three choose a site's stand-in while its home is down.
  option allbackups
  balance hash var(txn.site)
  hash-type consistent
  option httpchk GET /healthz
  default-server inter 1s fastinter 500ms fall 3 rise 2 on-marked-down shutdown-sessions
  {{- if $secrets.internalTls }}
  default-server ssl alpn h2 verify required ca-file /etc/edgepick/internal/ca.crt crt /etc/edgepick/internal/tls.crt
  {{- end }}

frontend metrics
  bind 0.0.0.0:9464
  maxconn 100
  monitor-uri /healthz
  http-request use-service prometheus-exporter if { path /metrics }

frontend grpc
  bind 0.0.0.0:50051 proto h2
  {{- if $secrets.tls }} ssl alpn h2 crt /etc/edgepick/tls/tls.crt{{ end }}
  {{- if $secrets.clientCa }} verify required ca-file /etc/edgepick/client-ca/ca.crt{{ end }}
  maxconn {{ int .Values.proxy.maxConnections }}
  # Exactly one header goes on, empty if none came. So a replica refuses a named site that was not routed.
  http-request set-header edgepick-site %[req.fhdr(edgepick-site)]
  # Languages differ in which characters they encode.
  http-request set-var(txn.site) req.fhdr(edgepick-site),url_dec
  acl decoded var(txn.site) -m found
  http-request return hdr grpc-status 3 hdr grpc-message "edgepick-site: must be percent-encoded" unless decoded
  http-after-response set-header content-type application/grpc unless decoded
  {{- if .Values.pinnedSites }}
  http-request set-var(txn.pinned) var(txn.site),base64,map(/etc/edgepick/config/pinned.map)
  use_backend %[var(txn.pinned)] if { var(txn.pinned) -m found }
  {{- end }}
  # A consistent hash for the home: replica i takes one site in i + 1 from those below it. It ignores
  # health, so that each home can be a backend, which alone can call its sites' streams back from stand-ins.
  {{- range $i := untilStep (sub $count 1 | int) 0 -1 }}
  use_backend home-{{ $i }} if { var(txn.site),xxh64({{ $i }}),mod({{ add1 $i }}) eq 0 }
  {{- end }}
  default_backend home-0
{{- range $home := until $count }}

backend home-{{ $home }}
  server home {{ $name }}-replica-{{ $home }}:50051 id {{ add1 $home }} proto h2 check port 9464 check-proto h1 on-marked-up shutdown-backup-sessions
  {{- /* At most eight stand-ins, or the file would grow with the square of the count. */}}
  {{- range $step := untilStep 1 (min $count 9 | int) 1 }}
  {{- $i := mod (add $home $step) $count }}
  server stand-in-{{ $i }} {{ $name }}-replica-{{ $i }}:50051 id {{ add1 $i }} proto h2 backup track home-{{ $i }}/home
  {{- end }}
{{- end }}
{{ end }}

{{/* In base64, as a site's id may hold any character. */}}
{{- define "edgepick.pinnedSites" -}}
{{- range $site, $replica := .Values.pinnedSites -}}
{{ b64enc $site }} home-{{ int $replica }}
{{ end }}
{{- end }}
