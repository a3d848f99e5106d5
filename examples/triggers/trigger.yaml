# Billing announces tenants, and each gets its settings on every staging cluster until it is closed.
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventSource
metadata: {name: billing}
spec:
  messagingMatchCriteria:
  - {cloudEventSource: '^billing$', cloudEventType: '^com\.example\.tenant\.'}
---
apiVersion: lib.projectsveltos.io/v1beta1
kind: EventTrigger
metadata: {name: tenants}
spec:
  eventSourceName: billing
  oneForEvent: true
  profileNameFormat: 'tenant-{{ .CloudEvent.subject }}'
  cloudEventAction: '{{ if hasSuffix ".closed" .CloudEvent.type }}Delete{{ else }}Create{{ end }}'
  destinationClusterSelector: {matchLabels: {env: staging}}
  policyRefs:
  - {kind: ConfigMap, namespace: default, name: tenant-kit}
---
apiVersion: v1
kind: ConfigMap
metadata:
  namespace: default
  name: tenant-kit
  annotations: {projectsveltos.io/instantiate: ok}
data:
  settings.yaml: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      namespace: triggers
      name: tenant-{{ .CloudEvent.subject }}
    data:
      company: {{ .CloudEvent.data.company | quote }}
      seats: "{{ .CloudEvent.data.seats }}"
