package helm

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tenderfleet/tender/internal/wire"
)

// compression takes a fraction of the time of Helm's level 9, for a record that is a little larger.
const compression = 4

// room is what a Secret holds after base64, less gzip's header and trailer.
const room = corev1.MaxSecretSize*3/4 - 18

// gzipHeader says deflate, and nothing else (RFC 1952).
const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

// compressors are kept, since each takes a megabyte to make.
var compressors = sync.Pool{New: func() any {
	writer, _ := flate.NewWriter(nil, compression)
	return writer
}}

// encoder makes the Secrets that Helm's driver would. Helm stores a revision several times with only its info
// changed, so the rest, which has the whole chart, is compressed once.
type encoder struct {
	// archive is nil where no chart is wanted.
	archive          *Archive
	rest, packedRest []byte
}

// secret gives the time of writing to the label that stamp names.
func (e *encoder) secret(key string, rel *release.Release, stamp string) (*corev1.Secret, error) {
	record, err := e.encode(rel)
	labels := map[string]string{stamp: strconv.FormatInt(time.Now().Unix(), 10)}
	maps.Copy(labels, rel.Labels)
	labels["name"], labels["owner"], labels["status"], labels["version"] = rel.Name, "helm", rel.Info.Status.String(), strconv.Itoa(rel.Version)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: key, Labels: labels}, Type: "helm.sh/release.v1", Data: map[string][]byte{recordField: record},
	}, err
}

// encode gives one ordinary gzip stream in base64: deflate's blocks may come from different compressors.
func (e *encoder) encode(rel *release.Release) ([]byte, error) {
	head, err := json.Marshal(release.Release{Info: rel.Info})
	if err != nil {
		return nil, err
	}
	others := *rel
	others.Info = nil
	rest, err := json.Marshal(others)
	if err != nil {
		return nil, err
	}
	// The two objects become one. Neither is empty, since a revision has its info and its name.
	head, rest[0] = head[:len(head)-1], ','
	packedHead := deflate(head, (*flate.Writer).Flush)
	if !bytes.Equal(rest, e.rest) {
		e.rest, e.packedRest = rest, e.pack(rest, rel.Chart)
		if len(packedHead)+len(e.packedRest) > room {
			e.packedRest = deflateHard(rest, (*flate.Writer).Close)
		}
	}
	packed := slices.Concat([]byte(gzipHeader), packedHead, e.packedRest)
	packed = binary.LittleEndian.AppendUint32(packed, crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, rest))
	packed = binary.LittleEndian.AppendUint32(packed, uint32(len(head)+len(rest)))
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// packedFiles is the part of a record that holds a chart's other files, such as its CRDs.
type packedFiles struct {
	sum    [sha256.Size]byte
	blocks []byte
}

func packFiles(files []*chart.File) packedFiles {
	text := wire.Canonical(files)
	return packedFiles{sha256.Sum256(text), deflateHard(text, (*flate.Writer).Flush)}
}

// pack takes the chart's files from the archive, where they are compressed once for all clusters.
func (e *encoder) pack(rest []byte, c *chart.Chart) []byte {
	if e.archive != nil && c != nil && len(c.Files) > 0 {
		text, shared := wire.Canonical(c.Files), e.archive.packed()
		if before, after, found := bytes.Cut(rest, text); found && sha256.Sum256(text) == shared.sum {
			return slices.Concat(deflate(before, (*flate.Writer).Flush), shared.blocks, deflate(after, (*flate.Writer).Close))
		}
	}
	return deflate(rest, (*flate.Writer).Close)
}

func deflateHard(data []byte, end func(*flate.Writer) error) []byte {
	var packed bytes.Buffer
	writer, _ := flate.NewWriter(&packed, flate.BestCompression)
	_, _ = writer.Write(data)
	_ = end(writer)
	return packed.Bytes()
}

// deflate cannot fail, since it writes to memory.
func deflate(data []byte, end func(*flate.Writer) error) []byte {
	var packed bytes.Buffer
	writer := compressors.Get().(*flate.Writer)
	defer compressors.Put(writer)
	writer.Reset(&packed)
	_, _ = writer.Write(data)
	_ = end(writer)
	return packed.Bytes()
}
