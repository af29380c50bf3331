# Turns TLS on, with the certificate and key in the Secret virga-tls.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

configMapGenerator:
  - name: virga
    behavior: merge
    literals:
      - VIRGA_SECURITY_PROTOCOL=SSL
      - VIRGA_TLS_CERT=/etc/virga/tls/tls.crt
      - VIRGA_TLS_KEY=/etc/virga/tls/tls.key

patches:
  - path: agents.yaml
    target: { kind: Deployment }

# A certificate cannot name the pods' addresses, so each zone's agents advertise their Service instead.
replacements:
  - source: { kind: Service, name: virga-a }
    targets:
      - select: { kind: Deployment, name: virga-a }
        fieldPaths: &advertised ["spec.template.spec.containers.[name=agent].env.[name=VIRGA_ADVERTISE].value"]
        options: &first-label { delimiter: ., index: 0 }
  - source: { kind: Service, name: virga-b }
    targets: [{ select: { kind: Deployment, name: virga-b }, fieldPaths: *advertised, options: *first-label }]
  - source: { kind: Service, name: virga-c }
    targets: [{ select: { kind: Deployment, name: virga-c }, fieldPaths: *advertised, options: *first-label }]
