apiVersion: v1
kind: ConfigMap
metadata: {namespace: remote-url, name: settings}
data:
  release: v1
