#!/bin/sh
# Applies a file through the gateway, and waits for its rollout: curl.sh FILE ID
# It needs TENDER_SERVER, and in TENDER_TOKEN a token with a grant for the file's objects.
set -eu

receipt=$(curl --silent --show-error "$TENDER_SERVER/events?until=rollout&wait=300" \
	--header "Authorization: Bearer $TENDER_TOKEN" \
	--header "ce-specversion: 1.0" \
	--header "ce-type: dev.tender.object.apply.v1" \
	--header "ce-source: /ci/shop" \
	--header "ce-id: $2" \
	--header "Content-Type: application/yaml" \
	--data-binary "@$1")
printf '%s\n' "$receipt"

# A 2xx says only that the event is stored.
case $receipt in
*'"state":"Done"'*) ;;
*) exit 1 ;;
esac
