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
{{- /* At most eight stand-ins, or the file would grow with the square of the count. */}}
{{- $standIns := list }}
{{- range $step := untilStep 1 (min $count 9 | int) 1 }}
{{- $standIns = append $standIns (mod (add $home $step) $count) }}
{{- end }}

backend home-{{ $home }}
  default-server proto h2 on-marked-up shutdown-backup-sessions
  server home {{ $name }}-replica-{{ $home }}:50051 check port 9464 check-proto h1
  {{- /*
  A stand-in that returns gets sites back too, so streams on the others must end. Only a server that is no
  backup can end them, so each stand-in has a twin, which the rules below never choose.
  */}}
  {{- range $i := $standIns }}
  server stand-in-{{ $i }} {{ $name }}-replica-{{ $i }}:50051 track home-{{ $i }}/home backup
  server twin-{{ $i }} {{ $name }}-replica-{{ $i }}:50051 track home-{{ $i }}/home
  {{- end }}
  {{- /* The first that is up: the home, the stand-in that the site's hash picks, and then any. */}}
  use-server home if TRUE
  {{- range $place, $i := $standIns }}
  use-server stand-in-{{ $i }} if { var(txn.site),xxh64,mod({{ len $standIns }}) eq {{ $place }} }
  {{- end }}
  {{- range $i := $standIns }}
  use-server stand-in-{{ $i }} if TRUE
  {{- end }}
{{- end }}
{{ end }}

{{/*
Runs HAProxy, and has it reload when a Secret changes. If the new files are bad, it logs that and keeps the old.
*/}}
{{- define "edgepick.proxyScript" -}}
sum() { cat /etc/edgepick/*/*.crt* 2>/dev/null | cksum; }
old=$(sum)
haproxy -W -db -f /etc/edgepick/config/haproxy.cfg &
proxy=$!
trap 'kill -USR1 $proxy' USR1  # the image's stop signal
trap 'kill $proxy' TERM INT
while sleep 1; kill -0 $proxy 2>/dev/null; do
  new=$(sum)
  [ "$new" = "$old" ] || kill -USR2 $proxy
  old=$new
done
wait $proxy
{{- end }}

{{/* In base64, as a site's id may hold any character. */}}
{{- define "edgepick.pinnedSites" -}}
{{- range $site, $replica := .Values.pinnedSites -}}
{{ b64enc $site }} home-{{ int $replica }}
{{ end }}
{{- end }}
