{{- if eq .Values.mode "services" }}
{{- range $service := list "planner" "deployer" "status" "gateway" "sharder" (ternary "bridge" "" .Values.bridge.enabled) | compact }}
{{- $self := list $ $service }}
{{- $values := index $.Values $service }}
{{- $keepsShards := and (eq $service "sharder") $.Values.shards.enabled }}
{{- $hasAccount := or $keepsShards (eq $service "bridge") }}
{{- $hasTLS := or (include "tender.natsTLS" $) (include "tender.servesTLS" $self) }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "tender.metadata" $self | nindent 2 }}
spec:
  {{- if not (kindIs "invalid" $values.replicas) }}
  replicas: {{ int $values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "tender.selector" $self | nindent 6 }}
  template:
    metadata: {{- include "tender.podMetadata" $self | nindent 6 }}
    spec:
      {{- include "tender.pod" $ | nindent 6 }}
      {{- include "tender.spread" $self | nindent 6 }}
      {{- if eq $service "deployer" }}
      {{- include "tender.terminationGrace" $ | nindent 6 }}
      {{- end }}
      automountServiceAccountToken: {{ $hasAccount }}
      {{- if or $hasAccount (and (eq $service "planner") $.Values.credentialHelpers) }}
      serviceAccountName: {{ include "tender.name" $ }}-{{ $service }}
      {{- end }}
      containers:
      - name: {{ $service }}
        {{- include "tender.container" $self | nindent 8 }}
        args:
        - run
        - {{ $service }}
        - --http=0.0.0.0:8080
        {{- if eq $service "deployer" }}
        - {{ include "tender.graceFlag" $ }}
        {{- else if eq $service "planner" }}
        - {{ include "tender.chartCheckFlag" $ }}
        {{- range $.Values.tenantSources }}
        - {{ print "--tenant-sources=" . | quote }}
        {{- end }}
        {{- range $.Values.credentialHelpers }}
        - {{ include "tender.helperFlag" . }}
        {{- end }}
        {{- else if eq $service "status" }}
        - {{ include "tender.dashboardFlag" $ }}
        - {{ include "tender.alertDelayFlag" $ }}
        {{- else if eq $service "gateway" }}
        {{- include "tender.listenFlags" $ | nindent 8 }}
        {{- else if eq $service "bridge" }}
        {{- include "tender.bridgeFlags" $ | nindent 8 }}
        {{- else if $keepsShards }}
        {{- include "tender.sharderFlags" $ | nindent 8 }}
        {{- end }}
        envFrom: [{secretRef: {name: {{ include "tender.natsSecret" $ | quote }}}}]
        env:
        - {name: TENDER_NATS, value: {{ include "tender.natsURL" $ | quote }}}
        {{- if eq $service "gateway" }}
        {{- include "tender.hubVariable" $ | nindent 8 }}
        {{- end }}
        {{- if include "tender.natsTLS" $ }}
        - {{ include "tender.caVariable" $ }}
        {{- end }}
        {{- range $.Values.env }}
        - {{ toJson . }}
        {{- end }}
        ports: [{name: http, containerPort: 8080}]
        resources: {{ toJson $values.resources }}
        volumeMounts: [{name: tmp, mountPath: /tmp}, {name: nats, mountPath: /etc/tender/nats, readOnly: true}{{ if $hasTLS }}, {{ include "tender.tlsMount" $ }}{{ end }}]
      volumes:
      - {name: tmp, emptyDir: {}}
      - {name: nats, secret: {secretName: {{ include "tender.natsSecret" $ | quote }}}}
      {{- if $hasTLS }}
      - {{ include "tender.tlsVolume" $self }}
      {{- end }}
---
{{ include "tender.budget" $self }}
{{- end }}
{{- end }}
