package wire

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

const (
	// MessageWithheld ends a message that leaves something out.
	MessageWithheld = "(the rest may quote a Secret; an admin sees it with `tender explain --reveal`)"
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

// DecodeOutcome reads a stored outcome, and screens it.
func DecodeOutcome(data []byte) (*Outcome, error) {
	o, err := Decode[Outcome](data)
	if err == nil {
		o.Screen()
	}
	return o, err
}

// Screen moves the third parties' texts in an outcome of the first release to Withheld.
func (o *Outcome) Screen() {
	if o.Screened {
		return
	}
	var texts []string
	withhold := func(message *string) {
		if *message == "" {
			return
		}
		if !slices.Contains(texts, *message) {
			texts = append(texts, *message)
		}
		*message = MessageUnscreened
	}
	if o.State != api.StateProvisioned && o.State != api.StateConflict && o.State != api.StateBlocked {
		withhold(&o.Message)
	}
	for i := range o.History {
		if o.History[i].State == api.StateFailed {
			withhold(&o.History[i].Message)
		}
	}
	if p := o.DryRun; p != nil {
		if p.Release != nil && p.Release.Action == api.ActionUpdateValues {
			withhold(&p.Release.Message)
		}
		for i := range p.Objects {
			if p.Objects[i].Action != api.ActionConflict {
				withhold(&p.Objects[i].Message)
			}
		}
	}
	o.Withheld, o.Screened = strings.Join(texts, "\n"), true
}

// quotedAddress begins client-go's errors that quote a kubeconfig's address, which the first release stored.
var quotedAddress = regexp.MustCompile(`invalid 'proxy-url'|host must be a URL`)

// Screen drops a stored message that quotes an address of the kubeconfig.
func (c *Connection) Screen() {
	if quotedAddress.MatchString(c.Message) {
		c.Message = MessageUnscreened
	}
}

// AttributeScreened is on each notice, and on each record of what notices have told, but those of the first release.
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

// Screen takes the errors out of a record of the first release, since the notice of a recovery repeats them.
func (t *Notified) Screen() {
	for _, cluster := range t.Clusters {
		for _, pair := range cluster.Pairs {
			for i := range pair.Failures {
				pair.Failures[i].Message = MessageUnscreened
			}
		}
	}
}

// Screen takes the errors out of the letters that the first release has left unsent.
func (o *Outbox) Screen() {
	for i, notice := range o.Notices {
		o.Notices[i].Body = ScreenNotice(notice.Type, notice.Body)
	}
}
