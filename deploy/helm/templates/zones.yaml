{{- include "virga.check" . }}
{{- range $key, $zone := .Values.zones }}
{{- $agents := mergeOverwrite (deepCopy $.Values.agents) (deepCopy ($zone.agents | default dict)) }}
{{- with dict "root" $ "key" $key "zone" $zone "agents" $agents "name" (print (include "virga.name" $) "-" $key) }}
{{- include "virga.checkZone" . }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "virga.zoneMetadata" . | nindent 2 }}
spec:
  {{- if not $agents.autoscaling.enabled }}
  replicas: {{ int $agents.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "virga.zoneSelector" . | nindent 6 }}
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    {{- include "virga.pod" . | nindent 4 }}
---
# A client that bootstraps here is served in this zone without naming it.
apiVersion: v1
kind: Service
metadata:
  {{- include "virga.zoneMetadata" . | nindent 2 }}
  {{- with $agents.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ $agents.service.type }}
  selector:
    {{- include "virga.zoneSelector" . | nindent 4 }}
  ports:
    - { name: kafka, port: 9092, targetPort: kafka }
    - { name: http, port: 8080, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "virga.zoneMetadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      {{- include "virga.zoneSelector" . | nindent 6 }}
{{- if $agents.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "virga.zoneMetadata" . | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ quote .name }} }
  minReplicas: {{ int $agents.autoscaling.minReplicas }}
  maxReplicas: {{ int $agents.autoscaling.maxReplicas }}
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: {{ int $agents.autoscaling.cpuPercent }} }
  behavior:
    # Clients take up to a minute to move to a new agent; until then it has not lowered anyone's load.
    scaleUp:
      policies: [{ type: Percent, value: 100, periodSeconds: 60 }]
    scaleDown:
      policies: [{ type: Pods, value: 1, periodSeconds: 60 }]
{{- end }}
{{- end }}
{{- end }}
