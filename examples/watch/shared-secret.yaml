# Each Secret with the label shared=true on a staging cluster is copied to the production clusters, and kept up to date there.
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventSource
metadata: {name: shared-secrets}
spec:
  collectResources: true
  resourceSelectors:
  - {group: "", version: v1, kind: Secret, namespace: watch, selector: {matchLabels: {shared: "true"}}}
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventTrigger
metadata: {name: share}
spec:
  sourceClusterSelector: {matchLabels: {env: staging}}
  destinationClusterSelector: {matchLabels: {env: production}}
  eventSourceName: shared-secrets
  oneForEvent: true
  profileNameFormat: 'share-{{ .Cluster.metadata.name }}-{{ .Resource.metadata.name }}'
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: share}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: share
  annotations: {projectsveltos.io/instantiate: ok}
data:
  secret.yaml: |
    apiVersion: v1
    kind: Secret
    metadata:
      namespace: {{ .Resource.metadata.namespace }}
      name: {{ .Resource.metadata.name }}
    type: {{ .Resource.type }}
    data:
      {{- range $key, $value := .Resource.data }}
      {{ $key }}: {{ $value }}
      {{- end }}
