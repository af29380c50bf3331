{{/* What an agent is told: the environment holds what the chart decides, and the settings file the rest. */}}

{{/* The Secret with the agents' certificate, or nothing if TLS is off. */}}
{{- define "virga.tlsSecret" -}}
{{ .Values.tls.secret | default (and .Values.tls.issuer.name (print (include "virga.name" .) "-tls")) | default "" }}
{{- end }}

{{- define "virga.protocol" -}}
{{ if .Values.sasl.enabled }}SASL_{{ end }}{{ if include "virga.tlsSecret" . }}SSL{{ else }}PLAINTEXT{{ end }}
{{- end }}

{{- define "virga.httpProtocol" -}}
{{ get .Values.settings "http-security-protocol" | default (include "virga.protocol" .) | toString | upper }}
{{- end }}

{{/*
JSON's strings and lists are TOML's too. Numbers are quoted, because Helm reads them all as fractions, which the
settings file takes only as text.
*/}}
{{- define "virga.settingsFile" -}}
{{- range $key, $value := .Values.settings }}
{{ $key }} = {{ toJson (kindIs "float64" $value | ternary (toJson $value) $value) }}
{{- end }}
{{- end }}

{{/* The Secrets that agents read as files, as a map from a folder of /etc/virga to what is mounted there. */}}
{{- define "virga.secretFiles" -}}
{{- with include "virga.tlsSecret" . }}
tls:
  secret: {{ quote . }}
  variables: { VIRGA_TLS_CERT: tls.crt, VIRGA_TLS_KEY: tls.key }
{{- end }}
{{- $firstPassword := and .Values.sasl.enabled .Values.sasl.firstUser .Values.sasl.passwordSecret | default dict }}
{{- range list
  (list "client-ca" "VIRGA_TLS_CLIENT_CA" .Values.tls.clientCaSecret)
  (list "first-password" "VIRGA_FIRST_PASSWORD_FILE" $firstPassword)
  (list "metadata-password" "VIRGA_METADATA_PASSWORD_FILE" .Values.metadata.passwordSecret)
  (list "metadata-ca" "PGSSLROOTCERT" .Values.metadata.caSecret)
}}
{{- if (last .).name }}
{{ first . }}:
  secret: {{ quote (last .).name }}
  variables: { {{ index . 1 }}: {{ quote (last .).key }} }
{{- end }}
{{- end }}
{{- end }}

{{/* Takes a zone. */}}
{{- define "virga.environment" -}}
{{- $values := .root.Values -}}
{{- $own := "$(POD_IP):9092" -}}
{{- if include "virga.tlsSecret" .root -}}
  {{- /* A certificate cannot name the pods' addresses, which nobody knows beforehand. */ -}}
  {{- $own = print .name "." .root.Release.Namespace ".svc:9092" -}}
{{- end -}}
- name: POD_IP
  valueFrom:
    fieldRef: { fieldPath: status.podIP }
- name: VIRGA_METADATA
  valueFrom:
    secretKeyRef: {{ toJson $values.metadata.urlSecret }}
{{- range $name, $value := dict
  "VIRGA_CONFIG" "/etc/virga/settings/virga.toml"
  "VIRGA_BUCKET" $values.bucket.url
  "AWS_REGION" $values.bucket.region
  "AWS_ENDPOINT_URL_S3" $values.bucket.endpoint
  "VIRGA_ZONE" .zone.name
  "VIRGA_ADVERTISE" (.zone.advertise | default $own)
  "VIRGA_HTTP_ALLOWED_HOSTS" (prepend $values.allowedHosts (include "virga.serviceHosts" .) | join ",")
  "VIRGA_SECURITY_PROTOCOL" (include "virga.protocol" .root)
  "VIRGA_FIRST_USER" (and $values.sasl.enabled $values.sasl.firstUser)
}}
{{- if $value }}
- { name: {{ $name }}, value: {{ quote $value }} }
{{- end }}
{{- end }}
{{- range $folder, $files := include "virga.secretFiles" .root | fromYaml }}
{{- range $name, $key := $files.variables }}
- { name: {{ $name }}, value: {{ print "/etc/virga/" $folder "/" $key | quote }} }
{{- end }}
{{- end }}
{{- with .agents.env }}
{{ toYaml . }}
{{- end }}
{{- end }}
