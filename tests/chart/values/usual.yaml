# The cluster of deploy/kubernetes. Each of the other files is laid over this one.
image: { repository: registry.example.com/virga }
bucket: { url: s3://example-bucket/virga, region: us-east-1 }
zones:
  a: { name: us-east-1a }
  b: { name: us-east-1b }
  c: { name: us-east-1c }
serviceAccount:
  annotations: { eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/virga" }
