apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .Namespace }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tender-agent
  namespace: {{ quote .Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ print "tender-agent:" .Namespace | quote }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
- {kind: ServiceAccount, name: tender-agent, namespace: {{ quote .Namespace }}}
---
apiVersion: v1
kind: Secret
metadata:
  name: tender-join
  namespace: {{ quote .Namespace }}
stringData:
  token: {{ .Token }}
{{- with .CA }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tender-hub
  namespace: {{ quote $.Namespace }}
data:
  ca.crt: {{ quote . }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tender-agent
  namespace: {{ quote .Namespace }}
spec:
  replicas: 1
  # The old pod works on until the new one has started, so a bad image strands no cluster.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: tender, app.kubernetes.io/component: agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: tender, app.kubernetes.io/component: agent}
      annotations:
        # A new token starts a new pod.
        tender.dev/join: "{{ printf "%.16s" .Token.Sum }}"
    spec:
      serviceAccountName: tender-agent
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: agent
        image: {{ quote .Image }}
        imagePullPolicy: IfNotPresent
        args:
        - agent
        - {{ print "--server=" .Server | quote }}
        {{- if .CA }}
        - --ca=/etc/tender/hub/ca.crt
        {{- end }}
        {{- if .AllowPlaintext }}
        - --allow-plaintext
        {{- end }}
        - {{ print "--state-namespace=" .Namespace | quote }}
        - --http=0.0.0.0:8080
        env:
        - name: TENDER_JOIN_TOKEN
          valueFrom: {secretKeyRef: {name: tender-join, key: token, optional: true}}
        - name: TENDER_SEAT
          valueFrom: {fieldRef: {fieldPath: metadata.uid}}
        ports: [{name: http, containerPort: 8080}]
        startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 150}
        livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
        readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
        resources:
          requests: {cpu: 50m, memory: 128Mi}
          limits: {memory: 2Gi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: tmp, mountPath: /tmp}
        {{- if .CA }}
        - {name: hub, mountPath: /etc/tender/hub, readOnly: true}
        {{- end }}
      volumes:
      - {name: tmp, emptyDir: {}}
      {{- if .CA }}
      - {name: hub, configMap: {name: tender-hub}}
      {{- end }}
