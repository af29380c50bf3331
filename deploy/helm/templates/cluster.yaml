# Where clients bootstrap.
apiVersion: v1
kind: Service
metadata:
  {{- include "virga.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "virga.selector" . | nindent 4 }}
  ports:
    - { name: kafka, port: 9092, targetPort: kafka }
  # A client that names no zone gets that of the agent it first asks.
  trafficDistribution: PreferClose
{{- if .Values.serviceAccount.create }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- set (include "virga.metadata" . | fromYaml) "name" (include "virga.serviceAccount" .) | toYaml | nindent 2 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
automountServiceAccountToken: false
{{- end }}
