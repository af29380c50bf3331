name: streams
clusterDomain: example.internal
image: { tag: "0.2", pullPolicy: Always, pullSecrets: [registry] }
tls: { secret: virga-tls }
zones:
  b:
    agents:
      autoscaling: { enabled: false }
      replicas: 0
  c:
    agents:
      autoscaling: { maxReplicas: 4 }
      cache: { storageClass: fast }
settings:
  memory: 1.5GiB
  cache-size: 0
  drain-time: 15s
  put-budget: 8
  default-partitions: 6
  auto-create-topics: false
  http-security-protocol: plaintext
  zone-cidr: [us-east-1a=10.0.0.0/20, us-east-1b=10.0.16.0/20]
agents:
  resources:
    limits: { memory: 3G }
  podLabels: { team: data }
  podAnnotations: { example.com/owner: "data: on call" }
  nodeSelector: { pool: brokers }
  tolerations: [{ key: brokers, operator: Exists }]
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{ matchExpressions: [{ key: kubernetes.io/arch, operator: In, values: [arm64] }] }]
  priorityClassName: high
  env: [{ name: AWS_CA_BUNDLE, value: /etc/more/tls.crt }]
  volumes: [{ name: more, secret: { secretName: authority } }]
  volumeMounts: [{ name: more, mountPath: /etc/more }]
monitoring:
  scrape: { enabled: true }
