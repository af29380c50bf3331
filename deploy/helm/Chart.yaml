apiVersion: v2
name: virga
description: A diskless Kafka-compatible broker, with records in a bucket and their order in PostgreSQL
type: application
version: 0.1.0
appVersion: 0.1.0
# For a Service's trafficDistribution. The -0 admits the versions of EKS and GKE, which have a suffix.
kubeVersion: ">=1.31.0-0"
keywords: [kafka, broker, s3]
