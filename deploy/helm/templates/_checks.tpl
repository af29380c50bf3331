{{/* Refuses values that fit values.schema.json and still cannot work. */}}

{{- define "virga.check" -}}
{{- if not .Values.image.repository }}
  {{- fail "set image.repository to where you pushed the image of deploy/Dockerfile" }}
{{- end }}
{{- if regexMatch "[:@][^/]*$" .Values.image.repository }}
  {{- fail "image.repository ends in a tag or a digest; put that in image.tag" }}
{{- end }}
{{- if not (regexMatch "^(s3|az|gs)://[^/]" .Values.bucket.url) }}
  {{- fail "set bucket.url to s3://NAME, az://CONTAINER or gs://NAME, with an optional /PREFIX" }}
{{- end }}
{{- if and .Values.bucket.endpoint (not (regexMatch "^https?://" .Values.bucket.endpoint)) }}
  {{- fail "bucket.endpoint must begin with http:// or https://" }}
{{- end }}
{{- if not .Values.metadata.urlSecret.name }}
  {{- fail "set metadata.urlSecret.name to the Secret that holds PostgreSQL's URL" }}
{{- end }}
{{- if not .Values.zones }}
  {{- fail "name at least one zone, as with --set zones.a.name=us-east-1a" }}
{{- end }}
{{- range .Values.allowedHosts }}
  {{- if not (regexMatch `^(\*|(\*\.)?[\w-]+(\.[\w-]+)*\.?)$` .) }}
    {{- fail (printf "allowedHosts has %q; write it as NAME, *.DOMAIN or *, without a scheme or a port" .) }}
  {{- end }}
{{- end }}
{{- if and (not .Values.serviceAccount.create) (or (not .Values.serviceAccount.name) .Values.serviceAccount.annotations) }}
  {{- fail "without serviceAccount.create, set serviceAccount.name to an account that exists, and annotate it yourself" }}
{{- end }}
{{- include "virga.checkSecurity" . }}
{{- include "virga.checkSettings" . }}
{{- end }}

{{- define "virga.checkSecurity" -}}
{{- $sasl := .Values.sasl }}
{{- $http := include "virga.httpProtocol" . }}
{{- if not (has $http (list "PLAINTEXT" "SSL" "SASL_PLAINTEXT" "SASL_SSL")) }}
  {{- fail "settings.http-security-protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL" }}
{{- end }}
{{- if not (include "virga.tlsSecret" .) }}
  {{- if .Values.tls.clientCaSecret.name }}
    {{- fail "tls.clientCaSecret needs TLS; set tls.secret or tls.issuer.name" }}
  {{- else if hasSuffix "SSL" $http }}
    {{- fail "settings.http-security-protocol needs TLS; set tls.secret or tls.issuer.name" }}
  {{- end }}
{{- end }}
{{- if and $sasl.enabled .Values.tls.clientCaSecret.name (ne $http "SSL") (not .Values.settings.listener) }}
  {{- fail "under SASL no client is asked for a certificate; set only one of sasl.enabled and tls.clientCaSecret" }}
{{- end }}
{{- if and $sasl.enabled $sasl.firstUser (not $sasl.passwordSecret.name) }}
  {{- fail "set sasl.passwordSecret.name to the Secret with the password of sasl.firstUser, or set that to \"\"" }}
{{- end }}
{{- if and $sasl.passwordSecret.name (not $sasl.enabled) }}
  {{- fail "sasl.passwordSecret is set, but nobody would be asked to log in; set sasl.enabled=true" }}
{{- end }}
{{- end }}

{{/* Whether a setting exists is for the agent to say. But a variable would override these, so they would do nothing. */}}
{{- define "virga.checkSettings" -}}
{{- $fixed := "the image fixes it, and the pod is built around that" }}
{{- $tls := "set tls.secret or tls.issuer.name" }}
{{- $instead := dict
  "listen" $fixed "peer-listen" $fixed "http" $fixed "cache-dir" $fixed
  "metadata" "put it in the Secret of metadata.urlSecret"
  "metadata-password-file" "set metadata.passwordSecret"
  "bucket" "set bucket.url"
  "zone" "set zones.KEY.name"
  "advertise" "set zones.KEY.advertise"
  "peer-advertise" "agents must reach each other at their pods' own addresses"
  "http-allowed-hosts" "set allowedHosts"
  "security-protocol" "it follows from tls and sasl"
  "tls-cert" $tls "tls-key" $tls
  "tls-client-ca" "set tls.clientCaSecret"
  "first-user" "set sasl.firstUser"
  "first-password-file" "set sasl.passwordSecret"
}}
{{- range $key, $value := .Values.settings }}
  {{- if not (regexMatch "^[a-z][a-z0-9-]*$" $key) }}
    {{- fail (printf "settings has %q; write a key as its flag without the first dashes, such as cache-size" $key) }}
  {{- else if hasKey $instead $key }}
    {{- fail (printf "settings.%s belongs to the chart: %s" $key (get $instead $key)) }}
  {{- else if and (eq $key "drain-time") (not (regexMatch "^[0-9]+s$" (toString $value))) }}
    {{- fail "write settings.drain-time in whole seconds, such as 15s, since the pods' grace period follows from it" }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Takes a zone. */}}
{{- define "virga.checkZone" -}}
{{- $at := print "zones." .key }}
{{- if not (regexMatch "^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$" .name) }}
  {{- fail (printf "%s would have a Service named %q; that must be up to 63 lower-case letters, digits and dashes, and begin with a letter. Change the zone's key, or set name" $at .name) }}
{{- end }}
{{- if not (regexMatch `^[[:alnum:]]([\w.-]{0,61}[[:alnum:]])?$` .zone.name) }}
  {{- fail (printf "%s.name is %q; write it as on the nodes' label, such as us-east-1a" $at .zone.name) }}
{{- end }}
{{- range $key, $other := omit .root.Values.zones .key }}
  {{- if eq $other.name $.zone.name }}
    {{- fail (printf "%s and zones.%s are both %s; name each zone once" $at $key $other.name) }}
  {{- else if and $other.advertise (eq (toString $other.advertise) (toString $.zone.advertise)) }}
    {{- fail (printf "%s and zones.%s advertise the same address; give each zone its own" $at $key) }}
  {{- end }}
{{- end }}
{{- if and .zone.advertise (not (regexMatch `^[\w.-]+:[0-9]+$` (toString .zone.advertise))) }}
  {{- fail (printf "write %s.advertise as HOST:PORT, such as kafka-a.example.com:9092" $at) }}
{{- end }}

{{- $scaling := .agents.autoscaling }}
{{- if $scaling.enabled }}
  {{- if gt (int $scaling.minReplicas) (int $scaling.maxReplicas) }}
    {{- fail (printf "in %s, agents.autoscaling.minReplicas (%v) is above maxReplicas (%v)" $at $scaling.minReplicas $scaling.maxReplicas) }}
  {{- else if not (dig "requests" "cpu" "" .agents.resources) }}
    {{- fail (printf "in %s, autoscaling needs agents.resources.requests.cpu, of which it measures the use" $at) }}
  {{- else if or (hasKey (.zone.agents | default dict) "replicas") (and (hasKey .agents "replicas") .root.Values.agents.autoscaling.enabled) }}
    {{- fail (printf "in %s, agents.replicas would do nothing; set agents.autoscaling.enabled=false, or its minReplicas instead" $at) }}
  {{- end }}
{{- else if not (hasKey .agents "replicas") }}
  {{- fail (printf "in %s, autoscaling is off, so set agents.replicas" $at) }}
{{- end }}

{{- $memory := .root.Values.settings.memory | required "set settings.memory, such as to 1GiB" }}
{{- with dig "limits" "memory" "" .agents.resources }}
  {{- if ge (include "virga.bytes" $memory | float64) (include "virga.bytes" . | float64) }}
    {{- fail (printf "in %s, settings.memory (%v) leaves nothing of agents.resources.limits.memory (%v); allow 900Mi more, or see docs/sizing.md" $at $memory .) }}
  {{- end }}
{{- end }}
{{- $cache := index .root.Values.settings "cache-size" | required "set settings.cache-size, such as to 10GiB" }}
{{- if ge (include "virga.bytes" $cache | float64) (include "virga.bytes" .agents.cache.volumeSize | float64) }}
  {{- fail (printf "in %s, settings.cache-size (%v) must be below agents.cache.volumeSize (%v)" $at $cache .agents.cache.volumeSize) }}
{{- end }}
{{- end }}

{{/* The bytes in a size as Virga writes it, such as 1.5GiB, or as Kubernetes does, such as 2Gi. */}}
{{- define "virga.bytes" -}}
{{- $text := toJson . | trimAll `"` | nospace | lower | trimSuffix "b" }}
{{- $number := regexFind `^[0-9]+(\.[0-9]+)?` $text }}
{{- $units := dict "" 1 "k" 1e3 "m" 1e6 "g" 1e9 "t" 1e12 "ki" 1024 "mi" 1048576 "gi" 1073741824 "ti" 1099511627776 }}
{{- $unit := get $units (trimPrefix $number $text) }}
{{- if not (and $number $unit) }}
  {{- fail (printf "%v is no size; write one as 512MiB or 10GiB under settings, and as 512Mi or 10Gi under agents" .) }}
{{- end }}
{{- mulf $number $unit }}
{{- end }}
