apiVersion: config.projectsveltos.io/v1alpha1
kind: ClusterProfile
metadata:
  name: v1alpha1
spec:
  clusterSelector: env in (staging, qa)
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: v1alpha1}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: v1alpha1
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {namespace: v1alpha1, name: settings}
    data:
      age: old
