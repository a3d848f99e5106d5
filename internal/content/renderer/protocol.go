package renderer

import (
	"encoding/binary"
	"io"
	"math"
	"reflect"

	"github.com/fxamacker/cbor/v2"
)

// A child reads from the first of these descriptors and writes to the second. Libraries may print to the standard ones.
const (
	fromParent = 3 + iota
	toParent
)

// kind says what a frame's body is.
type kind byte

// The parent sends a job, and an answer whenever it is asked. The child ends each job with a result or a failure, or
// says which limit it has passed and exits.
const (
	kindJob kind = iota + 1
	kindAnswer
	kindQuestion
	kindWantsContent
	// kindOutgrown says that the job has passed a light job's allowance. It goes on unless the parent kills it.
	kindOutgrown
	kindResult
	kindFailure
	kindOverMemory
	kindOverTime
	kindOverOutput
)

type frame struct {
	kind kind
	body []byte
}

// request is the body of kindJob.
type request struct {
	Program string
	Digest  string
	Limits  Limits
	Input   cbor.RawMessage
}

func (f frame) write(to io.Writer) error {
	head := binary.BigEndian.AppendUint32([]byte{byte(f.kind)}, uint32(len(f.body)))
	_, err := to.Write(append(head, f.body...))
	return err
}

func readFrame(from io.Reader) (frame, error) {
	var head [5]byte
	if _, err := io.ReadFull(from, head[:]); err != nil {
		return frame{}, err
	}
	f := frame{kind(head[0]), make([]byte, binary.BigEndian.Uint32(head[1:]))}
	_, err := io.ReadFull(from, f.body)
	return f, err
}

// maxNesting is well above the depth of any document that Tender reads.
const maxNesting = 2000

// The options are constant and valid, so there is no error. Keys are sorted so that equal inputs have equal bytes.
var (
	encoding, _ = cbor.EncOptions{Sort: cbor.SortBytewiseLexical, Time: cbor.TimeRFC3339Nano}.EncMode()
	decoding, _ = cbor.DecOptions{
		DefaultMapType: reflect.TypeFor[map[string]any](), IntDec: cbor.IntDecConvertSignedOrBigInt, UTF8: cbor.UTF8DecodeInvalid,
		MaxNestedLevels: maxNesting, MaxArrayElements: math.MaxInt32, MaxMapPairs: math.MaxInt32,
	}.DecMode()
)
