{{- /* What values.schema.json cannot say clearly. This file makes no object. */}}
{{- $secrets := .Values.secrets }}
{{- if not .Values.image }}
{{- fail "image is required: build the project's Dockerfile, push it, and give its name and tag" }}
{{- end }}
{{- if not (or .Values.allowUnauthenticated (and $secrets.tls $secrets.internalTls (or $secrets.tokens $secrets.clientCa))) }}
{{- fail "give secrets.tls, secrets.internalTls, and secrets.tokens or secrets.clientCa; or set allowUnauthenticated=true" }}
{{- end }}
{{- if and $secrets.clientCa (not (and $secrets.tls $secrets.internalTls)) }}
{{- fail "secrets.clientCa needs secrets.tls, and secrets.internalTls so that no client can go round the proxy" }}
{{- end }}
{{- if and .Values.policy.configMap (eq .Values.policy.name "default") }}
{{- fail "policy.configMap needs policy.name: the policy file's key in it, such as site.safetensors" }}
{{- end }}
{{- range $site, $replica := .Values.pinnedSites }}
{{- if ge (int $replica) (int $.Values.replicas.count) }}
{{- fail (printf "pinnedSites sends %q to replica %d, but the last is %d" $site (int $replica) (sub $.Values.replicas.count 1)) }}
{{- end }}
{{- end }}
{{- if not (regexMatch "^[a-z][a-z0-9-]{0,34}$" .Release.Name) }}
{{- fail "the release's name goes into Services' names: use at most 35 letters, digits and hyphens, starting with a letter" }}
{{- end }}
