apiVersion: apps/v1
kind: Deployment
metadata:
  name: virga
spec:
  template:
    spec:
      containers:
        - name: agent
          env:
            # kustomization.yaml replaces SERVICE.
            - { name: VIRGA_ADVERTISE, value: "SERVICE.virga.svc:9092" }
          # The HTTP port speaks TLS too. The kubelet does not check the certificate.
          startupProbe:
            httpGet: { scheme: HTTPS }
          livenessProbe:
            httpGet: { scheme: HTTPS }
          readinessProbe:
            httpGet: { scheme: HTTPS }
          volumeMounts:
            - { name: tls, mountPath: /etc/virga/tls, readOnly: true }
      volumes:
        - name: tls
          secret: { secretName: virga-tls }
