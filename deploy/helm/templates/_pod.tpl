{{/* An agent's pod. Takes a zone. */}}
{{- define "virga.pod" -}}
{{- $values := .root.Values -}}
{{- $secretFiles := include "virga.secretFiles" .root | fromYaml -}}
{{- $scheme := include "virga.httpProtocol" .root | hasSuffix "SSL" | ternary "HTTPS" "HTTP" -}}
{{- $drainSeconds := get $values.settings "drain-time" | default "3s" | trimSuffix "s" | atoi -}}
{{- $resources := deepCopy .agents.resources -}}
{{- $security := deepCopy .agents.podSecurityContext -}}
{{- if .agents.cache.storageClass -}}
  {{- /* A new volume belongs to root, unless it is given to the group of the image's user. */ -}}
  {{- $security = merge $security (dict "fsGroup" 65532) -}}
{{- else -}}
  {{- $resources = merge $resources (dict "requests" (dict "ephemeral-storage" .agents.cache.volumeSize)) -}}
{{- end -}}
{{- $nodes := deepCopy .agents.nodeSelector -}}
{{- if $values.zoneLabel }}{{ $nodes = set $nodes $values.zoneLabel .zone.name }}{{ end -}}
metadata:
  labels:
    {{- merge (include "virga.zoneSelector" . | fromYaml) .agents.podLabels | toYaml | nindent 4 }}
  annotations:
    # The settings file. A ConfigMap would change under the old pods too, and a mistake in it would keep them from
    # restarting. Here a change replaces the agents one at a time, and a mistake stops at the first.
    virga/settings: |
      {{- include "virga.settingsFile" .root | trim | nindent 6 }}
    {{- with .agents.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  serviceAccountName: {{ include "virga.serviceAccount" .root | quote }}
  # These would be variables whose names begin like Virga's own.
  enableServiceLinks: false
  # An agent drains, then takes up to 20 s to finish its writes.
  terminationGracePeriodSeconds: {{ add $drainSeconds 27 }}
  securityContext: {{ toJson $security }}
  {{- range $field, $value := merge (dict "nodeSelector" $nodes) (pick .agents "affinity" "tolerations" "priorityClassName") }}
  {{- if $value }}
  {{ $field }}: {{ toJson $value }}
  {{- end }}
  {{- end }}
  {{- with $values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  topologySpreadConstraints:
    - topologyKey: kubernetes.io/hostname
      maxSkew: 1
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels:
          {{- include "virga.zoneSelector" . | nindent 10 }}
  containers:
    - name: agent
      image: {{ print $values.image.repository ":" ($values.image.tag | default .root.Chart.AppVersion) | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      ports:
        - { name: kafka, containerPort: 9092 }
        - { name: peer, containerPort: 9093 }
        - { name: http, containerPort: 8080 }
      {{- with $values.bucket.credentialsSecret }}
      envFrom:
        - secretRef: { name: {{ quote . }} }
      {{- end }}
      env:
        {{- include "virga.environment" . | nindent 8 }}
      # Neither page fails when the database or the bucket does, so an outage restarts nothing.
      startupProbe:
        httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
        periodSeconds: 1
        failureThreshold: 180
      livenessProbe:
        httpGet: { path: /healthz, port: http, scheme: {{ $scheme }} }
        timeoutSeconds: 5
      readinessProbe:
        httpGet: { path: /readyz, port: http, scheme: {{ $scheme }} }
        periodSeconds: 2
        timeoutSeconds: 2
        failureThreshold: 2
      resources: {{ toJson $resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: cache, mountPath: /var/cache/virga }
        {{- range prepend (keys $secretFiles | sortAlpha) "settings" }}
        - { name: {{ . }}, mountPath: /etc/virga/{{ . }}, readOnly: true }
        {{- end }}
        {{- with .agents.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: cache
      {{- if .agents.cache.storageClass }}
      ephemeral:
        volumeClaimTemplate:
          spec:
            accessModes: [ReadWriteOnce]
            storageClassName: {{ quote .agents.cache.storageClass }}
            resources:
              requests: { storage: {{ quote .agents.cache.volumeSize }} }
      {{- else }}
      emptyDir: { sizeLimit: {{ quote .agents.cache.volumeSize }} }
      {{- end }}
    - name: settings
      downwardAPI:
        items:
          - path: virga.toml
            fieldRef: { fieldPath: "metadata.annotations['virga/settings']" }
    {{- range $folder, $files := $secretFiles }}
    - name: {{ $folder }}
      secret:
        secretName: {{ quote $files.secret }}
        # Only these keys, since the Secret of an authority may hold its private key too.
        items:
          {{- range $files.variables }}
          - { key: {{ quote . }}, path: {{ quote . }} }
          {{- end }}
    {{- end }}
    {{- with .agents.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
