package ledger

import (
	"fmt"
	"slices"

	"github.com/tenderfleet/tender/pkg/api"
)

// Marks has three hashes of one object's content: as the cluster has it, as the restored record has it, and as the
// restored plan wants it. Each is empty where there is none.
type Marks struct {
	ID api.ObjectID
	// Live is empty too for an object that is not marked as the unit's.
	Live, Recorded, Wanted string
	// Unwanted says that the unit is to remove the object.
	Unwanted bool
	// Unreadable, if set, says why nobody can tell whether a pending update would remove the object.
	Unreadable string
}

// Finding is the result of comparing a unit. The zero value says that the cluster is as the record has it.
type Finding struct {
	// Reason, if set, says why the unit must wait for approval.
	Reason string
	// Ahead says that the cluster has done some of what the record has yet to do.
	Ahead bool
}

// Compare has a unit wait if the cluster has changed in a way that the backup does not know, or if the unit is to remove
// something that may have become wanted again since. asked says that a user has asked for those removals after the restore.
func Compare(marks []Marks, asked bool) (f Finding) {
	var moved, atRisk []string
	for _, t := range marks {
		switch {
		case t.Live == t.Recorded:
			if reason := t.removalRisk(); reason != "" && !asked {
				atRisk = append(atRisk, reason)
			}
		case t.Live == "" && t.Unwanted, t.Live != "" && t.Live == t.Wanted:
			f.Ahead = true
		case t.Live == "":
			moved = append(moved, t.ID.String()+" has been removed or handed over since the backup")
		case t.Recorded == "":
			moved = append(moved, t.ID.String()+" has been added since the backup")
		default:
			moved = append(moved, t.ID.String()+" has changed since the backup")
		}
	}
	switch reasons := slices.Concat(moved, atRisk); len(reasons) {
	case 0:
	case 1:
		f.Reason = reasons[0]
	default:
		f.Reason = fmt.Sprintf("%s (and %d more)", reasons[0], len(reasons)-1)
	}
	return f
}

// removalRisk says how the unit may come to remove the object, or "".
func (t Marks) removalRisk() string {
	switch {
	case t.Live == "":
		return ""
	case t.Unwanted:
		return t.ID.String() + " was yet to be removed when the backup was restored"
	case t.Unreadable != "":
		return t.ID.String() + " may be removed by an update that cannot be read: " + t.Unreadable
	}
	return ""
}
