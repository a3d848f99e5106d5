# Both profiles want one object. This one shows Conflict, and takes over when the other leaves.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: tiers-standard
spec:
  clusterSelector:
    matchLabels: {env: staging}
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: tiers-standard}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: tiers-standard
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: tiers, name: settings}
    data:
      logLevel: info
---
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: tiers-incident
spec:
  clusterSelector:
    matchLabels: {env: staging}
  tier: 10
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: tiers-incident}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: tiers-incident
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: tiers, name: settings}
    data:
      logLevel: debug
