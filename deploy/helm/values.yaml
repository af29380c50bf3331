# image.repository, bucket.url and zones are required. No value holds a secret: they name Secrets that you make in the
# release's namespace. See docs/kubernetes.md.

# What the objects' names begin with. By default the release's name, with -virga added unless it holds that word.
name: ""
clusterDomain: cluster.local

image:
  repository: ""
  # By default the chart's appVersion. It may end in @sha256:DIGEST.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

bucket:
  # s3://NAME, az://CONTAINER or gs://NAME, with an optional /PREFIX.
  url: ""
  # For S3: its region, and the URL of a server other than Amazon's.
  region: ""
  endpoint: ""
  # A Secret whose keys become variables, such as AWS_ACCESS_KEY_ID. A role on the service account needs none.
  credentialsSecret: ""

# PostgreSQL.
metadata:
  urlSecret: { name: virga-metadata, key: url }
  # A password in place of the URL's. It can be rotated without a restart.
  passwordSecret: { name: "", key: password }
  # The authority that signed the server's certificate.
  caSecret: { name: "", key: ca.crt }

# Each zone gets a Deployment, a Service, an autoscaler and a disruption budget, whose names end in its key.
#   a:
#     name: us-east-1a                   # as on its nodes' label
#     advertise: a.example.com:9092      # optional: a balancer in front of its Service
#     agents: {}                         # optional: what differs from `agents` below
zones: {}
# The nodes' label that holds their zone. With "", agents run on any node, as on a cluster of one machine.
zoneLabel: topology.kubernetes.io/zone

# Keys of the settings file, which docs/settings.md lists. They are the same in every zone.
settings:
  log-format: json
  # These two go with agents.resources and agents.cache.
  memory: 1GiB
  cache-size: 10GiB

# Names by which the HTTP port is called besides those of the Services, such as an Ingress's.
allowedHosts: []

# Either of `secret` and `issuer.name` turns TLS on. Each zone's agents then advertise their Service.
tls:
  # A Secret with tls.crt and tls.key, for *.NAMESPACE.svc.
  secret: ""
  # Has cert-manager issue the certificate, for the Services, the advertised hosts and allowedHosts.
  issuer: { name: "", kind: Issuer, group: cert-manager.io }
  # Authorities from which clients must show a certificate.
  clientCaSecret: { name: "", key: ca.crt }

sasl:
  enabled: false
  # Created if the cluster has no user yet. Use "" for none, as when everybody logs in with OAuth.
  firstUser: admin
  passwordSecret: { name: "", key: password }

serviceAccount:
  create: true
  # By default as the other objects.
  name: ""
  # Such as eks.amazonaws.com/role-arn.
  annotations: {}

agents:
  # The agents in each zone, which you set if you turn autoscaling off.
  # replicas: 2
  autoscaling:
    enabled: true
    minReplicas: 2
    # Each agent takes up to 12 of PostgreSQL's connections.
    maxReplicas: 12
    # Of the CPU that an agent requests.
    cpuPercent: 60
  # Allow settings.memory, plus settings.upkeep-memory (192MiB) for merging and as much again for tables, plus 512MiB.
  # See docs/sizing.md.
  resources:
    requests: { cpu: "1", memory: 2Gi }
    limits: { memory: 2Gi }
  cache:
    volumeSize: 12Gi
    # With a class, each pod gets a volume that ends with it. Without one, the cache is on the node's disk.
    storageClass: ""
  # The zone's Service.
  service:
    type: ClusterIP
    annotations: {}
  # The rest is passed to Kubernetes as it is.
  podSecurityContext:
    runAsNonRoot: true
    seccompProfile: { type: RuntimeDefault }
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  affinity: {}
  tolerations: []
  priorityClassName: ""
  env: []
  volumes: []
  volumeMounts: []

monitoring:
  # For the PodMonitor and the PrometheusRule, if your Prometheus selects those by label.
  labels: {}
  # A PodMonitor, for the Prometheus Operator.
  scrape:
    enabled: false
    interval: 30s
    # Under TLS, the authority that signed the agents' certificate. With tls.issuer, by default the one that it gives.
    caSecret: { name: "", key: ca.crt }
    # Under SASL, a Secret with the keys username and password.
    loginSecret: ""
    # Where clients must show a certificate, a Secret with tls.crt and tls.key.
    certificateSecret: ""
  # The alerts and the dashboard cover every cluster that Prometheus scrapes, so turn them on in one release only.
  alerts:
    enabled: false
  # A ConfigMap, with the label that Grafana's sidecar looks for.
  dashboard:
    enabled: false
    labels: { grafana_dashboard: "1" }
