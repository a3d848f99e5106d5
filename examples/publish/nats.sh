#!/bin/sh
# Gives a cluster the label tier=gold over NATS, and asks what became of that: nats.sh CLUSTER ID
# It needs NATS_URL, and a publisher's login: NATS_USER=token-NAME, and the token's secret in NATS_PASSWORD.
# Make the token with: tender token create NAME --role publisher --grant-labels tier
set -eu

# The answer to a request says that the event is stored. A plain `nats pub` works too, and gets none.
nats request --raw --no-templates tender.event.cluster.label '{
	"specversion": "1.0", "type": "dev.tender.cluster.label.v1", "source": "/billing", "id": "'"$2"'",
	"data": {"name": "'"$1"'", "set": {"tier": "gold"}}
}'

nats request --raw --no-templates --timeout 40s tender.query.receipt '{"source": "/billing", "id": "'"$2"'", "until": "verdict", "wait": 30}'
