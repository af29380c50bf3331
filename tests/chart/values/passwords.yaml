tls: { secret: virga-tls }
sasl:
  enabled: true
  passwordSecret: { name: admin }
metadata:
  urlSecret: { name: database, key: uri }
  passwordSecret: { name: database }
settings:
  authorization: true
  super-users: ["User:admin", "User:CN=ops,O=\"A & B\""]
monitoring:
  scrape:
    enabled: true
    caSecret: { name: authority, key: tls.crt }
    loginSecret: admin
