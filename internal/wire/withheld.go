package wire

import (
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	// MessageWithheld ends a message that leaves something out.
	MessageWithheld = "(the rest may quote a Secret; an admin sees it with `tender explain --reveal`)"
	// MessageMasked takes its place where nothing is stored.
	MessageMasked = "(the rest may quote a Secret)"
	// MessageUnscreened stands for a message of the first release, which may quote a Secret whatever its unit.
	MessageUnscreened = "the message is from before the upgrade, and is withheld since it may quote a Secret"
)

// VisibleID is the identity of a unit's object as the status shows it. It hides the name of a confidential unit's object
// that the cluster has not accepted, since the name may have been made from a Secret.
func (o *Outcome) VisibleID(h OwnedObject) api.ObjectID {
	if o.Confidential && o.State != api.StateProvisioned && h.Fields == "" && !h.IsRelease() {
		return h.Unnamed()
	}
	return h.ObjectID
}

// AttributeScreened is on each notice but those of the first release. No migration can replace those, since their readers
// go by their sequence numbers.
const AttributeScreened = "screened"

// ScreenNotice takes the error out of a notice of the first release.
func ScreenNotice(t contract.Type, body []byte) []byte {
	if t != contract.TypeUnitFailed && t != contract.TypeUnitRecovered && t != contract.TypeClusterDown {
		return body
	}
	fields, err := DecodeUnstructured(body)
	if err != nil || fields["message"] == nil {
		return body
	}
	summary, _ := fields["summary"].(string)
	fields["summary"], _, _ = strings.Cut(summary, ": ")
	fields["message"] = MessageUnscreened
	return Canonical(fields)
}
