# Nothing is written. See: tender get clusterreports -o yaml
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: dry-run
spec:
  clusterSelector:
    matchLabels: {env: staging}
  syncMode: DryRun
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: dry-run}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: dry-run
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: dry-run, name: settings}
    data:
      logLevel: debug
