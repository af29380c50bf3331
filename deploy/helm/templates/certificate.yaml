{{- if .Values.tls.issuer.name }}
{{- $name := include "virga.name" . }}
{{- $hosts := include "virga.serviceHosts" (dict "root" $ "name" $name) | splitList "," }}
{{- range $key, $zone := .Values.zones }}
  {{- $hosts = concat $hosts (include "virga.serviceHosts" (dict "root" $ "name" (print $name "-" $key)) | splitList ",") }}
  {{- with $zone.advertise }}{{ $hosts = append $hosts (splitList ":" . | first) }}{{ end }}
{{- end }}
{{- $names := list }}
{{- $addresses := list }}
{{- range concat $hosts (without .Values.allowedHosts "*") | uniq }}
  {{- if regexMatch "^[0-9.]+$" . }}{{ $addresses = append $addresses . }}{{ else }}{{ $names = append $names . }}{{ end }}
{{- end -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  {{- include "virga.metadata" . | nindent 2 }}
spec:
  secretName: {{ include "virga.tlsSecret" . | quote }}
  issuerRef: {{ toJson .Values.tls.issuer }}
  # Java refuses a certificate without a subject, unless its other names are marked as critical.
  commonName: {{ quote $name }}
  dnsNames:
    {{- toYaml $names | nindent 4 }}
  {{- with $addresses }}
  ipAddresses: {{ toJson . }}
  {{- end }}
{{- end }}
