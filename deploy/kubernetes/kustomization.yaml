# Set the image, the bucket and the role here, and the zones' names in zones/. Then:  kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: virga
resources: [cluster.yaml, zones/a, zones/b, zones/c]
# For TLS, take the # off the next line. Setting VIRGA_SECURITY_PROTOCOL without it would make the probes fail.
# components: [tls]

images:
  - { name: virga, newName: registry.example.com/virga, newTag: 0.1.0 }

configMapGenerator:
  - name: virga
    literals:
      - VIRGA_BUCKET=s3://example-bucket/virga
      - AWS_REGION=us-east-1
      - VIRGA_LOG_FORMAT=json
      # The names of the Services. Add that of any Ingress.
      - VIRGA_HTTP_ALLOWED_HOSTS=virga-a,virga-b,virga-c,*.virga,*.virga.svc,*.virga.svc.cluster.local
      # These two go with the memory limit and the cache volume in agents/deployment.yaml.
      - VIRGA_MEMORY=1GiB
      - VIRGA_CACHE_SIZE=10GiB

patches:
  - patch: |
      apiVersion: v1
      kind: ServiceAccount
      metadata:
        name: virga
        annotations:
          eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/virga
