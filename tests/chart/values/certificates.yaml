zones:
  b:
    advertise: kafka-b.example.com:9092
    agents:
      service:
        type: LoadBalancer
        annotations: { service.beta.kubernetes.io/aws-load-balancer-scheme: internal }
  c: { advertise: "192.0.2.1:9092" }
allowedHosts: [console.example.com]
tls:
  issuer: { name: private, kind: ClusterIssuer }
  clientCaSecret: { name: authority, key: tls.crt }
settings:
  tls-principal-rules: RULE:^CN=([^,]*)$/$1/L,DEFAULT
monitoring:
  labels: { release: prometheus }
  scrape: { enabled: true, certificateSecret: prometheus }
  alerts: { enabled: true }
  dashboard: { enabled: true }
