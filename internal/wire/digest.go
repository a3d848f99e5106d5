package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"

	"github.com/tenderfleet/tender/pkg/api"
)

// Sum is the digest of some bytes, and their name as a blob.
func Sum(data []byte) api.Digest {
	sum := sha256.Sum256(data)
	return api.Digest(hex.EncodeToString(sum[:]))
}

// Canonical is the JSON of a value, which is the same for equal values: maps are sorted, and structs keep their
// order. A field added to a type that is digested must be left out when empty, or every unit would seem changed.
func Canonical[T any](value T) []byte {
	var encoded any = value
	if plan, isPlan := encoded.(*Plan); isPlan && plan != nil {
		encoded = plan.stored()
	}
	data, err := json.Marshal(encoded)
	if err != nil {
		panic(fmt.Sprintf("a %T holds something that is not JSON: %v", value, err))
	}
	return data
}

// digestScheme versions DigestOf. Changing it makes every deployer look at every unit again.
const digestScheme = "tender/1\n"

// DigestOf is the digest of a value's meaning, the same in every process and release.
func DigestOf[T any](value T) api.Digest { return DigestOfCanonical(Canonical(value)) }

// DigestOfCanonical is DigestOf for a value whose Canonical is at hand.
func DigestOfCanonical(data []byte) api.Digest { return Sum(append([]byte(digestScheme), data...)) }
