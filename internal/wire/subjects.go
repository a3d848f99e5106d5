// Package wire is the stored format: the subjects and messages through which Tender's services talk.
package wire

import (
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/pkg/contract"
)

// Partitions is the number of parts that the clusters of a shard are hashed into.
const Partitions = 256

// Subjects with one message or one request, and filters over the families of subjects.
const (
	AllEvents   = "tender.event.>"
	AllVerdicts = "tender.verdict.*"
	AllNotices  = "tender.notice.>"
	AllChanges  = "tender.change.*"
	AllPlans    = "tender.plan.>"
	AllSources  = "tender.source.*"
	AllSegments = "tender.record.>"
	AllReports  = "tender.report.>"
	AllWorkers  = "tender.worker.*"
	AllClaims   = "tender.claim.>"
	AllFences   = "tender.fence.*"
	AllLeases   = "tender.lease.*"
	AllBlobs    = "tender.blob.>"

	MarkSubject   = "tender.mark"
	NeedsSubject  = "tender.needs"
	TokensSubject = "tender.tokens"
	IntakeSubject = "tender.intake"
	// RoomSubject is where the embedded server says whether it takes events.
	RoomSubject = "tender.room"
)

// Partition is the part of its shard that a cluster belongs to. It never changes.
func Partition(cluster api.Key) int {
	h := fnv.New32a()
	h.Write([]byte(cluster.Path()))
	// FNV's low bits depend on the low bits of the input alone.
	return int((h.Sum32() ^ h.Sum32()>>16) % Partitions)
}

// EventSubject is where events of a type are sent: tender.event.object.apply, or for another system's type such as
// com.example.order, tender.event.other.com.example.order.
func EventSubject(t contract.Type) string {
	rest := "other." + string(t)
	if t.IsTenders() && !strings.HasPrefix(string(t), "dev.tender.from.") {
		rest = strings.TrimSuffix(strings.TrimPrefix(string(t), "dev.tender."), ".v1")
	}
	const mostTokens = 12
	tokens := strings.SplitN(rest, ".", mostTokens)
	for i := range tokens {
		tokens[i] = token(tokens[i])
	}
	return SentBy("", strings.Join(tokens, "."))
}

const fromSender = "tender.event.from."

// SentBy is the subject on which a token's event is stored, if it was sent to tender.event.<rest>. Only the
// gateway and NATS itself can put an event there, so the subject proves the sender.
func SentBy(sender contract.Sender, rest string) string {
	if sender == "" {
		return "tender.event." + rest
	}
	return fromSender + string(sender) + "." + rest
}

// SenderOf undoes SentBy, and returns the subject as it was sent.
func SenderOf(subject string) (contract.Sender, string) {
	rest, proven := strings.CutPrefix(subject, fromSender)
	if !proven {
		return "", subject
	}
	name, rest, _ := strings.Cut(rest, ".")
	return contract.Sender(name), SentBy("", rest)
}

// VerdictSubject is where the planner answers the platform's event with this source and ID.
func VerdictSubject(source, id string) string {
	return "tender.verdict." + string(Sum([]byte(source+"\x00"+id)))
}

// VerdictSubjectOf is VerdictSubject for any owner. No tenant can use up another owner's IDs, or replace its verdicts.
func VerdictSubjectOf(owner api.Tenant, source, id string) string {
	if owner.IsZero() {
		return VerdictSubject(source, id)
	}
	return VerdictSubject(source, id) + "-" + string(DigestOf(owner))
}

// AliveSubject is where the one active replica of a service answers.
func AliveSubject(service string) string { return "tender.alive." + service }

// ChangeSubject holds one change.
func ChangeSubject(n api.ChangeNumber) string {
	return "tender.change." + strconv.FormatUint(uint64(n), 10)
}

// SourceSubject holds the last fetch of one source.
func SourceSubject(id api.Digest) string { return "tender.source." + string(id) }

// PlanSubject holds a cluster's plan.
func PlanSubject(shard api.Shard, cluster api.Key) string {
	return fmt.Sprintf("tender.plan.%s.%d.%s", token(string(shard)), Partition(cluster), clusterToken(cluster))
}

// WorkerSubject holds a worker's entry in the roster.
func WorkerSubject(id api.WorkerID) string { return "tender.worker." + token(string(id)) }

// FenceSubject has a message once the store is to refuse a worker's writes.
func FenceSubject(id api.WorkerID) string { return "tender.fence." + token(string(id)) }

// LeaseSubject holds the lease of a worker, or of a service's lead.
func LeaseSubject(name string) string { return "tender.lease." + token(name) }

// ClaimSubject holds a cluster's claim.
func ClaimSubject(cluster api.Key) string {
	return fmt.Sprintf("tender.claim.%d.%s", Partition(cluster), clusterToken(cluster))
}

// ReportSubject holds a cluster's report.
func ReportSubject(cluster api.Key) string {
	return fmt.Sprintf("tender.report.%d.%s", Partition(cluster), clusterToken(cluster))
}

// SegmentSubject holds one segment of a cluster's record.
func SegmentSubject(cluster api.Key, slot Slot) string {
	return fmt.Sprintf("tender.record.%d.%s.%d", Partition(cluster), clusterToken(cluster), slot)
}

// SegmentsOf filters the segments of a cluster's record.
func SegmentsOf(cluster api.Key) string {
	return fmt.Sprintf("tender.record.%d.%s.*", Partition(cluster), clusterToken(cluster))
}

// SlotOf undoes SegmentSubject.
func SlotOf(subject string) (Slot, error) {
	slot, err := strconv.Atoi(subject[strings.LastIndexByte(subject, '.')+1:])
	return Slot(slot), err
}

// RecordOf is the part of a segment's or a report's subject that tells its cluster from the others.
func RecordOf(subject string) string { return strings.SplitN(subject, ".", 5)[3] }

// clusterToken keeps a Cluster API Cluster apart from a SveltosCluster of the same name.
func clusterToken(cluster api.Key) string {
	if cluster.Kind == api.KindCAPICluster {
		return token("capi/" + cluster.Path())
	}
	return token(cluster.Path())
}

// token makes one subject token of any text, and different tokens of different texts. Ordinary names stay
// readable. Nothing reads a name back from a subject: messages carry them whole.
func token(text string) string {
	const longest = 80
	exact := text != "" && len(text) <= longest
	readable := strings.Map(func(r rune) rune {
		switch {
		case r >= 'a' && r <= 'z', r >= 'A' && r <= 'Z', r >= '0' && r <= '9', r == '-':
			return r
		case r == '/':
			return '_'
		case r == '.':
			return '~'
		}
		exact = false
		return '-'
	}, text)
	if exact {
		return readable
	}
	return readable[:min(len(readable), longest/2)] + "=" + string(Sum([]byte(text))[:32])
}
