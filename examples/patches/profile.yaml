# Patches and extra labels reach charts and Kustomize trees in the same way.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: patches
spec:
  clusterSelector:
    matchLabels: {env: staging}
  extraLabels: {team: shop}
  patches:
  - target: {kind: Deployment, name: web}
    patch: |
      - {op: replace, path: /spec/replicas, value: 1}
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: patches}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: patches
data:
  web.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: patches, name: web}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: web}
      template:
        metadata:
          labels: {app: web}
        spec:
          containers:
          - name: web
            image: nginx
