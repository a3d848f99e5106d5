# Edit or delete the Deployment, and it is put back. Only its replicas may be changed.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: drift
spec:
  clusterSelector:
    matchLabels: {env: staging}
  syncMode: ContinuousWithDriftDetection
  driftExclusions:
  - target: {kind: Deployment}
    paths: [/spec/replicas]
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: drift}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: drift
data:
  web.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: drift, name: web}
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
