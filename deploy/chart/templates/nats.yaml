{{- if include "tender.ownNATS" . }}
{{- $self := list . "nats" }}
{{- $name := print (include "tender.name" .) "-nats" }}
{{- $routes := list }}
{{- range until 3 }}
{{- $routes = append $routes (printf "nats://route:$(PASSWORD)@%s-%d.%s-routes:6222" $name . $name) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "tender.metadata" $self | nindent 2 }}
data: {{- include "tender.natsConfiguration" . | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "tender.metadata" (list . "nats-routes") | nindent 2 }}
spec:
  clusterIP: None
  # A node is ready only once it has found the others.
  publishNotReadyAddresses: true
  selector: {{- include "tender.selector" $self | nindent 4 }}
  ports: [{name: routes, port: 6222}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "tender.metadata" $self | nindent 2 }}
spec:
  replicas: 3
  podManagementPolicy: Parallel
  serviceName: {{ $name }}-routes
  selector:
    matchLabels: {{- include "tender.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "tender.selector" $self | nindent 8 }}
      annotations:
        tender.dev/configuration: {{ include "tender.natsConfiguration" . | sha256sum | quote }}
    spec:
      {{- include "tender.pod" . | nindent 6 }}
      {{- include "tender.spread" $self | nindent 6 }}
      automountServiceAccountToken: false
      containers:
      - name: nats
        image: {{ .Values.nats.image | quote }}
        {{- include "tender.confined" . | nindent 8 }}
        # With an empty token, NATS would let everybody in.
        command: [sh, -ec, ': "${TOKEN:?the token is empty}" "${PASSWORD:?the password is empty}"; exec nats-server --config /etc/nats/nats.conf']
        env:
        - name: NATS_POD
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: TOKEN
          valueFrom: {secretKeyRef: {name: {{ include "tender.natsSecret" . | quote }}, key: TENDER_NATS_TOKEN}}
        - name: PASSWORD
          valueFrom: {secretKeyRef: {name: {{ .Values.nats.existingRouteSecret | default (print $name "-routes") | quote }}, key: password}}
        {{- with .Values.storage.keySecret }}
        - {name: KEY, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: key}}}
        {{- end }}
        - {name: NATS_STORE_KEY, value: '"{{ if .Values.storage.keySecret }}$(KEY){{ end }}"'}
        - {name: NATS_NAME, value: '"$(NATS_POD)"'}
        - {name: NATS_TOKEN, value: '"$(TOKEN)"'}
        - {name: NATS_ROUTE_PASSWORD, value: '"$(PASSWORD)"'}
        - {name: NATS_ROUTES, value: {{ toJson $routes | squote }}}
        ports: [{name: nats, containerPort: 4222}, {name: routes, containerPort: 6222}]
        {{- $get := "wget, -q, -O, /dev/null" }}
        # A node that restarts has caught up before the next one is taken down.
        startupProbe: {exec: {command: [{{ $get }}, "http://127.0.0.1:8222/healthz"]}, periodSeconds: 5, timeoutSeconds: 5, failureThreshold: 180}
        livenessProbe: {exec: {command: [{{ $get }}, "http://127.0.0.1:8222/healthz?js-enabled-only=true"]}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
        readinessProbe: {exec: {command: [{{ $get }}, "http://127.0.0.1:8222/healthz?js-server-only=true"]}, periodSeconds: 5, timeoutSeconds: 5}
        resources: {{ toJson .Values.nats.resources }}
        volumeMounts: [{name: data, mountPath: /data}, {name: configuration, mountPath: /etc/nats, readOnly: true}{{ if .Values.tls.existingSecret }}, {{ include "tender.tlsMount" . }}{{ end }}]
      volumes: [{name: configuration, configMap: {name: {{ $name }}}}{{ if .Values.tls.existingSecret }}, {{ include "tender.tlsVolume" $self }}{{ end }}]
  volumeClaimTemplates:
  - {{- include "tender.volumeClaim" . | nindent 4 }}
---
{{ include "tender.budget" $self }}
{{- end }}
