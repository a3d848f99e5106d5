# A Profile sees only the clusters and the sources of its own namespace.
apiVersion: config.projectsveltos.io/v1beta1
kind: Profile
metadata:
  namespace: default
  name: namespaced
spec:
  clusterSelector:
    matchLabels: {env: staging}
  policyRefs:
  - {kind: ConfigMap, name: namespaced}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: namespaced
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: namespaced, name: settings}
    data:
      team: shop
