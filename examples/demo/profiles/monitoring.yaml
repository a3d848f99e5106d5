apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: monitoring
spec:
  clusterSelector:
    matchLabels: {env: production}
  dependsOn: [baseline]
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: node-metrics}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: node-metrics
data:
  daemonset.yaml: |
    apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      namespace: monitoring
      name: node-metrics
    spec:
      selector:
        matchLabels: {app: node-metrics}
      template:
        metadata:
          labels: {app: node-metrics}
        spec:
          priorityClassName: essential
          containers:
          - {name: metrics, image: "registry.example/node-metrics:1.0"}
