{{- if eq .Values.mode "allInOne" }}
{{- $self := list . "all" }}
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "tender.metadata" $self | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ include "tender.name" . }}-nats
  selector:
    matchLabels: {{- include "tender.selector" $self | nindent 6 }}
  template:
    metadata: {{- include "tender.podMetadata" $self | nindent 6 }}
    spec:
      {{- include "tender.pod" . | nindent 6 }}
      {{- include "tender.terminationGrace" . | nindent 6 }}
      automountServiceAccountToken: {{ or .Values.shards.enabled .Values.bridge.enabled }}
      {{- if .Values.shards.enabled }}
      serviceAccountName: {{ include "tender.name" . }}-sharder
      {{- else if .Values.bridge.enabled }}
      serviceAccountName: {{ include "tender.bridgeAccount" . }}
      {{- else if .Values.credentialHelpers }}
      serviceAccountName: {{ include "tender.name" . }}-planner
      {{- end }}
      initContainers:
      # The embedded server takes its token from its home. Workers and users take it from the Secret.
      - name: token
        image: {{ .Values.image | quote }}
        imagePullPolicy: {{ .Values.imagePullPolicy }}
        {{- include "tender.confined" . | nindent 8 }}
        command: [sh, -ec, 'umask 077; mkdir -p /data/home; printf "%s\n" "${TOKEN:?the token is empty}" > /data/home/token']
        env:
        - name: TOKEN
          valueFrom: {secretKeyRef: {name: {{ include "tender.natsSecret" . | quote }}, key: TENDER_NATS_TOKEN}}
        resources: {{ toJson .Values.allInOne.resources }}
        volumeMounts: [{name: data, mountPath: /data}]
      containers:
      - name: tender
        {{- include "tender.container" $self | nindent 8 }}
        args:
        - up
        - --http=0.0.0.0:8080
        - --nats-listen=0.0.0.0:4222
        {{- include "tender.listenFlags" . | nindent 8 }}
        - {{ include "tender.graceFlag" . }}
        - {{ include "tender.chartCheckFlag" . }}
        {{- range $.Values.tenantSources }}
        - {{ print "--tenant-sources=" . | quote }}
        {{- end }}
        {{- range $.Values.credentialHelpers }}
        - {{ include "tender.helperFlag" . }}
        {{- end }}
        - {{ include "tender.dashboardFlag" . }}
        - {{ include "tender.alertDelayFlag" . }}
        {{- if .Values.shards.enabled }}
        {{- include "tender.sharderFlags" . | nindent 8 }}
        {{- end }}
        - --services=planner,deployer,status,sharder,gateway{{ if .Values.bridge.enabled }},bridge{{ end }}
        {{- if .Values.bridge.enabled }}
        {{- include "tender.bridgeFlags" . | nindent 8 }}
        {{- end }}
        env:
        - {name: TENDER_HOME, value: /data/home}
        {{- include "tender.hubVariable" . | nindent 8 }}
        {{- with .Values.storage.keySecret }}
        - {name: TENDER_STORE_KEY, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: key}}}
        {{- end }}
        {{- range .Values.env }}
        - {{ toJson . }}
        {{- end }}
        ports: [{name: http, containerPort: 8080}, {name: nats, containerPort: 4222}]
        resources: {{ toJson .Values.allInOne.resources }}
        volumeMounts: [{name: data, mountPath: /data}, {name: tmp, mountPath: /tmp}{{ if .Values.tls.existingSecret }}, {{ include "tender.tlsMount" . }}{{ end }}]
      volumes: [{name: tmp, emptyDir: {}}{{ if .Values.tls.existingSecret }}, {{ include "tender.tlsVolume" $self }}{{ end }}]
  volumeClaimTemplates:
  - {{- include "tender.volumeClaim" . | nindent 4 }}
{{- end }}
