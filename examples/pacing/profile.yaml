# One cluster at a time. A change whose pods never turn ready stops at the first.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: pacing
spec:
  clusterSelector:
    matchExpressions:
    - {key: env, operator: In, values: [staging, production]}
  maxUpdate: 1
  validateHealths:
  - name: web-ready
    featureID: Resources
    group: apps
    version: v1
    kind: Deployment
    namespace: pacing
    evaluateCEL:
    - {name: ready, rule: resource.status.readyReplicas == resource.spec.replicas}
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: pacing}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: pacing
data:
  web.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: pacing, name: web}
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
