{{/* Names and labels. A template that takes "a zone" takes the dictionary that zones.yaml makes. */}}

{{- define "virga.name" -}}
{{ .Values.name | default (contains "virga" .Release.Name | ternary .Release.Name (print .Release.Name "-virga")) }}
{{- end }}

{{- define "virga.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (include "virga.name" .) }}
{{- end }}

{{/* The name at which clients bootstrap, and by which Prometheus checks an agent's certificate. */}}
{{- define "virga.host" -}}
{{ include "virga.name" . }}.{{ .Release.Namespace }}.svc
{{- end }}

{{/* Every name that a Service has, separated by commas. Takes the root and the Service's name. */}}
{{- define "virga.serviceHosts" -}}
{{- $within := print .name "." .root.Release.Namespace -}}
{{ .name }},{{ $within }},{{ $within }}.svc,{{ $within }}.svc.{{ .root.Values.clusterDomain }}
{{- end }}

{{- define "virga.selector" -}}
app.kubernetes.io/name: virga
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "virga.labels" -}}
{{ include "virga.selector" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version | replace "+" "_" }}
{{- end }}

{{/* The metadata of an object that belongs to no zone. More labels may follow it. */}}
{{- define "virga.metadata" -}}
name: {{ include "virga.name" . | quote }}
namespace: {{ quote .Release.Namespace }}
labels:
  {{- include "virga.labels" . | nindent 2 }}
{{- end }}

{{/* Takes a zone. */}}
{{- define "virga.zoneSelector" -}}
{{ include "virga.selector" .root }}
topology.kubernetes.io/zone: {{ quote .zone.name }}
{{- end }}

{{/* Takes a zone. */}}
{{- define "virga.zoneMetadata" -}}
name: {{ quote .name }}
namespace: {{ quote .root.Release.Namespace }}
labels:
  {{- include "virga.labels" .root | nindent 2 }}
  topology.kubernetes.io/zone: {{ quote .zone.name }}
{{- end }}
