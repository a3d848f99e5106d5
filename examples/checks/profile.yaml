# It starts while no node is cordoned, and is Provisioned once its pods are ready.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: checks
spec:
  clusterSelector:
    matchLabels: {env: staging}
  preDeployChecks:
  - name: no-maintenance
    featureID: Resources
    version: v1
    kind: Node
    script: |
      function evaluate()
        return {healthy = not obj.spec.unschedulable, message = "the node is cordoned"}
      end
  validateHealths:
  - name: web-ready
    featureID: Resources
    group: apps
    version: v1
    kind: Deployment
    namespace: checks
    evaluateCEL:
    - {name: ready, rule: resource.status.readyReplicas == resource.spec.replicas}
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: checks}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: checks
data:
  web.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: checks, name: web}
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
