# Each Service with the label exposed=true gets a NetworkPolicy that opens its ports, for as long as it has that label.
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventSource
metadata: {name: exposed-services}
spec:
  collectResources: true
  resourceSelectors:
  - {group: "", version: v1, kind: Service, namespace: watch, selector: {matchLabels: {exposed: "true"}}}
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventTrigger
metadata: {name: open-ports}
spec:
  sourceClusterSelector: {matchLabels: {env: staging}}
  eventSourceName: exposed-services
  oneForEvent: true
  profileNameFormat: 'open-{{ .Cluster.metadata.name }}-{{ .Resource.metadata.name }}'
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: open-ports}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: open-ports
  annotations: {projectsveltos.io/instantiate: ok}
data:
  policy.yaml: |
    apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      namespace: {{ .Resource.metadata.namespace }}
      name: {{ .Resource.metadata.name }}
    spec:
      podSelector:
        matchLabels: {{ toJson .Resource.spec.selector }}
      ingress:
      - ports:
        {{- range .Resource.spec.ports }}
        - port: {{ .targetPort }}
        {{- end }}
