{{- define "virga.monitoringFile" -}}
{{- $why := "the chart's folder monitoring is a symbolic link to deploy/monitoring; use the chart in a clone that has links, or package it there" }}
{{- .root.Files.Get (print "monitoring/" .file) | required $why | trim }}
{{- end }}

{{- define "virga.monitoringMetadata" -}}
{{- merge (include "virga.metadata" .root | fromYaml) (dict "labels" .labels) | toYaml }}
{{- end }}

{{- $monitoring := .Values.monitoring }}
{{- $scrape := $monitoring.scrape }}
{{- if $scrape.enabled }}
{{- $protocol := include "virga.httpProtocol" . }}
---
# Its targets are one job, NAMESPACE/NAME, as the alerts and the dashboard expect.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "virga.monitoringMetadata" (dict "root" $ "labels" $monitoring.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "virga.selector" . | nindent 6 }}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: {{ $scrape.interval }}
      {{- if hasPrefix "SASL" $protocol }}
      {{- $login := required "the HTTP port asks for a login; set monitoring.scrape.loginSecret" $scrape.loginSecret }}
      basicAuth:
        username: { name: {{ quote $login }}, key: username }
        password: { name: {{ quote $login }}, key: password }
      {{- end }}
      {{- if hasSuffix "SSL" $protocol }}
      {{- $ca := $scrape.caSecret.name | default (and .Values.tls.issuer.name (include "virga.tlsSecret" .)) }}
      {{- $ca = required "Prometheus must check the agents' certificate; set monitoring.scrape.caSecret.name" $ca }}
      scheme: https
      tlsConfig:
        # Prometheus connects to each pod's address, which the certificate does not name.
        serverName: {{ include "virga.host" . }}
        ca:
          secret: { name: {{ quote $ca }}, key: {{ quote $scrape.caSecret.key }} }
        {{- if and (eq $protocol "SSL") .Values.tls.clientCaSecret.name }}
        {{- $own := required "the HTTP port asks for a certificate; set monitoring.scrape.certificateSecret" $scrape.certificateSecret }}
        cert:
          secret: { name: {{ quote $own }}, key: tls.crt }
        keySecret: { name: {{ quote $own }}, key: tls.key }
        {{- end }}
      {{- end }}
{{- end }}
{{- if $monitoring.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "virga.monitoringMetadata" (dict "root" $ "labels" $monitoring.labels) | nindent 2 }}
spec:
  {{- include "virga.monitoringFile" (dict "root" $ "file" "alerts.yaml") | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "virga.monitoringMetadata" (dict "root" $ "labels" $monitoring.dashboard.labels) | nindent 2 }}
data:
  virga.json: |
    {{- include "virga.monitoringFile" (dict "root" $ "file" "dashboard.json") | nindent 4 }}
{{- end }}
