package archive

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"reflect"
	"strings"
	"testing"
)

func checkUnpacked(t *testing.T, data []byte) {
	t.Helper()
	files, err := Unpack(data)
	if err != nil {
		return
	}
	for _, file := range files {
		if !fs.ValidPath(strings.ToValidUTF8(file.Path, "?")) || file.Path == "." {
			t.Fatalf("a file is at %q", file.Path)
		}
	}
	packed, err := PackInOrder(files)
	if err != nil {
		t.Fatalf("what was unpacked cannot be packed: %v", err)
	}
	if again, err := Unpack(packed); err != nil || !reflect.DeepEqual(again, files) {
		t.Errorf("got %q (%v), want %q", again, err, files)
	}
}

// tarOfListing reads lines such as "file", "link>target" and "hard=target", since few random bytes pass a header's checksum.
func tarOfListing(listing string) []byte {
	var data bytes.Buffer
	writer := tar.NewWriter(&data)
	for line := range strings.SplitSeq(listing, "\n") {
		header := tar.Header{Name: line, Size: 1}
		if name, target, found := strings.Cut(line, ">"); found {
			header = tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}
		} else if name, target, found := strings.Cut(line, "="); found {
			header = tar.Header{Typeflag: tar.TypeLink, Name: name, Linkname: target}
		}
		if writer.WriteHeader(&header) == nil {
			_, _ = writer.Write([]byte("x")) // A link takes no content.
		}
	}
	_ = writer.Close() // A buffer takes every write.
	return data.Bytes()
}

func FuzzUnpack(f *testing.F) {
	for _, listing := range []string{"a/b\nc>a\nd=a/b\ne/f>../c/b", "a>b\nb>a", "../a\n/b", "./a//b\na/b\nl>."} {
		f.Add(listing)
	}
	f.Add(string(tarOfListing("a")))
	f.Fuzz(func(t *testing.T, text string) {
		checkUnpacked(t, []byte(text))
		checkUnpacked(t, tarOfListing(text))
	})
}
