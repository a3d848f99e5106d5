# No selector: this profile goes wherever a profile that depends on it goes.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: baseline
spec:
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: baseline}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: baseline
data:
  baseline.yaml: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
    ---
    apiVersion: scheduling.k8s.io/v1
    kind: PriorityClass
    metadata:
      name: essential
    value: 1000
    ---
    apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      namespace: shop
      name: same-namespace
    spec:
      podSelector: {}
      ingress:
      - from:
        - podSelector: {}
