# A tree of one folder fits in a ConfigMap's keys. A larger one goes in kustomize.tar.gz, or in Git.
apiVersion: config.projectsveltos.io/v1beta1
kind: ClusterProfile
metadata:
  name: kustomize
spec:
  clusterSelector:
    matchLabels: {env: staging}
  kustomizationRefs:
  - kind: ConfigMap
    namespace: default
    name: kustomize
    targetNamespace: kustomize
    values:
      Site: "{{ .Cluster.metadata.name }}"
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: kustomize
data:
  kustomization.yaml: |
    namePrefix: shop-
    resources: [settings.yaml]
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    data:
      site: "{{ .Site }}"
