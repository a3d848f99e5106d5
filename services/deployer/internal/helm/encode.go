package helm

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/release"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// compression takes a fraction of the time of Helm's level 9, for a record that is a little larger.
const compression = 4

// roomy is a size that leaves room in a Secret, after base64, for a revision's info.
const roomy = corev1.MaxSecretSize*3/4 - 16<<10

// gzipHeader says deflate, and nothing else (RFC 1952).
const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff"

// compressors are kept, since each takes a megabyte to make.
var compressors = sync.Pool{New: func() any {
	writer, _ := flate.NewWriter(nil, compression)
	return writer
}}

// encoder makes the Secrets that Helm's driver would. Helm stores a revision several times with only its info
// changed, so the rest, which has the whole chart, is compressed once.
type encoder struct{ rest, packedRest []byte }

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
	if !bytes.Equal(rest, e.rest) {
		if e.rest, e.packedRest = rest, deflate(rest, (*flate.Writer).Close); len(e.packedRest) > roomy {
			e.packedRest = deflateHard(rest)
		}
	}
	packed := slices.Concat([]byte(gzipHeader), deflate(head, (*flate.Writer).Flush), e.packedRest)
	packed = binary.LittleEndian.AppendUint32(packed, crc32.Update(crc32.ChecksumIEEE(head), crc32.IEEETable, rest))
	packed = binary.LittleEndian.AppendUint32(packed, uint32(len(head)+len(rest)))
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

func deflateHard(data []byte) []byte {
	var packed bytes.Buffer
	writer, _ := flate.NewWriter(&packed, flate.BestCompression)
	_, _ = writer.Write(data)
	_ = writer.Close()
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
