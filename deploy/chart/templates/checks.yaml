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
{{- if and (include "tender.ownNATS" .) (not (.Files.Get "nats.conf" | contains "jetstream")) }}
{{- fail "the chart's nats.conf is a symbolic link that was not kept; copy deploy/nats/nats.conf over it" }}
{{- end }}
{{- if and (include "tender.ownNATS" .) (not (.Files.Get "tls.conf" | contains "cert_file")) }}
{{- fail "the chart's tls.conf is a symbolic link that was not kept; copy deploy/nats/tls.conf over it" }}
{{- end }}
{{- if and (include "tender.ownNATS" .) (not (.Files.Get "guests.conf" | contains "imports")) }}
{{- fail "the chart's guests.conf is a symbolic link that was not kept; copy deploy/nats/guests.conf over it" }}
{{- end }}
{{- if and .Values.storage.keySecret .Values.nats.url }}
{{- fail "storage.keySecret cannot encrypt a NATS of your own; give that a key in its jetstream block" }}
{{- end }}
{{- if and .Values.bridge.enabled .Values.bridge.crds (not (.Files.Glob "definitions/*.yaml")) }}
{{- fail "the chart's definitions is a symbolic link that was not kept; copy deploy/crds over it" }}
{{- end }}
