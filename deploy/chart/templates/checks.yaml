{{- if and .Values.nats.url (ne .Values.mode "services") }}
{{- fail "nats.url needs mode: services; the all-in-one pod runs its own NATS" }}
{{- end }}
{{- if contains "@" .Values.nats.url }}
{{- fail "nats.url has credentials in it, which would show in the pods' specs; put them in a Secret, and name it in nats.existingSecret" }}
{{- end }}
{{- if and .Values.nats.url (not .Values.nats.existingSecret) }}
{{- fail "nats.url needs nats.existingSecret, a Secret with the credentials for that cluster" }}
{{- end }}
{{- if and .Values.shards.patches (not .Values.shards.enabled) }}
{{- fail "shards.patches needs shards.enabled" }}
{{- end }}
