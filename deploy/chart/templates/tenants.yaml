{{- if and .Values.bridge.enabled .Values.bridge.tenantPolicy }}
{{- $name := printf "%s-tenants.%s" (include "tender.name" .) .Release.Namespace }}
# The bridge takes an object's labels on trust, and deploys one without them with Tender's own rights.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ quote $name }}}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups: [config.projectsveltos.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [clusterprofiles, profiles, clusterpromotions]
    - apiGroups: [lib.projectsveltos.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE, DELETE]
      resources: [eventtriggers, eventsources, healthchecks]
  matchConditions:
  # The bridge and the garbage collectors act on everyone's objects.
  - name: not-a-controller
    expression: >-
      !(request.userInfo.username in [
      'system:serviceaccount:{{ .Release.Namespace }}:{{ include "tender.bridgeAccount" . }}',
      'system:kube-controller-manager',
      'system:serviceaccount:kube-system:generic-garbage-collector',
      'system:serviceaccount:kube-system:namespace-controller'])
  variables:
  {{- range $which := list "object" "oldObject" }}
  - name: {{ $which }}Namespace
    expression: "{{ $which }}.metadata.?labels[?'projectsveltos.io/serviceaccount-namespace'].orValue('')"
  - name: {{ $which }}Name
    expression: "{{ $which }}.metadata.?labels[?'projectsveltos.io/serviceaccount-name'].orValue('')"
  # With no labels this asks about all tenants, which only the platform's admins may use.
  - name: {{ $which }}IsOwn
    expression: >-
      request.userInfo.username == 'system:serviceaccount:' + variables.{{ $which }}Namespace + ':' + variables.{{ $which }}Name ||
      authorizer.group('tender.dev').resource('tenants').namespace(variables.{{ $which }}Namespace).name(variables.{{ $which }}Name).check('use').allowed()
  {{- end }}
  validations:
  - expression: oldObject == null || variables.oldObjectIsOwn
    reason: Forbidden
    message: the object belongs to the platform or to another tenant
  - expression: object == null || variables.objectIsOwn
    reason: Forbidden
    message: >-
      the labels projectsveltos.io/serviceaccount-namespace and projectsveltos.io/serviceaccount-name must name your own ServiceAccount,
      or a tenant that you may use
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ quote $name }}}
spec: {policyName: {{ quote $name }}, validationActions: [Deny]}
{{- end }}
