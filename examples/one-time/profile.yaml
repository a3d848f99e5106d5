# Each cluster gets this once. Later edits reach only the clusters that match later.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: one-time
spec:
  clusterSelector:
    matchLabels: {env: staging}
  syncMode: OneTime
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: one-time}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: one-time
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: one-time, name: settings}
    data:
      seed: first
