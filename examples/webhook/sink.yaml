# Failures, recoveries and finished rollouts go to one receiver.
apiVersion: tender.dev/v1
kind: WebhookSink
metadata: {name: alerts}
spec:
  url: https://hooks.example/tender
  types: [unit.*, cluster.*, profile.completed]
  secretRef: {namespace: default, name: alerts-key}
---
apiVersion: v1
kind: Secret
metadata: {namespace: default, name: alerts-key}
stringData:
  # Make your own: echo whsec_$(openssl rand -base64 32)
  secret: whsec_YW4gZXhhbXBsZSwgYW5kIG5vIHNlY3JldCBhdCBhbGw=
