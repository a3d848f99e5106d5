package archive

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenderfleet/tender/internal/limits"
)

type member struct {
	kind          byte
	name, content string
}

func file(name, content string) member   { return member{tar.TypeReg, name, content} }
func symlink(name, target string) member { return member{tar.TypeSymlink, name, target} }

func tarOf(t *testing.T, members ...member) []byte {
	t.Helper()
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, m := range members {
		header, body := &tar.Header{Typeflag: m.kind, Name: m.name, Linkname: m.content}, ""
		if m.kind == tar.TypeReg {
			header.Linkname, header.Size, body = "", int64(len(m.content)), m.content
		}
		if err := w.WriteHeader(header); err != nil {
			t.Fatal(err)
		}
		if _, err := w.Write([]byte(body)); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func zipped(data []byte) []byte {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write(data)
	_ = w.Close()
	return out.Bytes()
}

func listing(files []File) string {
	var lines []string
	for _, f := range files {
		lines = append(lines, f.Path+"="+string(f.Data))
	}
	return strings.Join(lines, " ")
}

func TestUnpack(t *testing.T) {
	for name, tc := range map[string]struct {
		members []member
		want    string
	}{
		"nothing":               {nil, ""},
		"order and clean paths": {[]member{{tar.TypeDir, "./", ""}, file("./b/x", "1"), file("a//y/../x", "2")}, "b/x=1 a/x=2"},
		"appended entry wins":   {[]member{file("a", "old"), file("b", "2"), file("a", "new")}, "a=new b=2"},
		"link to a later file":  {[]member{symlink("d/l", "../f"), file("f", "1")}, "d/l=1 f=1"},
		"link to a folder":      {[]member{file("d/x", "1"), file("d-e", "2"), symlink("l", "d/")}, "d/x=1 d-e=2 l/x=1"},
		"link through a link":   {[]member{file("a/b/x", "1"), file("a/y", "2"), symlink("l", "a/b"), symlink("m", "l/../y")}, "a/b/x=1 a/y=2 l/x=1 m=2"},
		"hard link":             {[]member{file("d/x", "1"), {tar.TypeLink, "e/f/y", "./d/x"}}, "d/x=1 e/f/y=1"},
		"made on macOS":         {[]member{file("._a.yaml", appleDoubleMagic+"junk"), file("a.yaml", "1"), file("._b", "2")}, "a.yaml=1 ._b=2"},
	} {
		t.Run(name, func(t *testing.T) {
			plain := tarOf(t, tc.members...)
			for _, data := range [][]byte{plain, zipped(plain)} {
				files, err := Unpack(data)
				if got := listing(files); err != nil || got != tc.want {
					t.Errorf("got %q, %v; want %q", got, err, tc.want)
				}
			}
		})
	}
}

func TestUnpackRefuses(t *testing.T) {
	good := zipped(tarOf(t, file("a", strings.Repeat("abc", 5000))))
	badSum := slices.Clone(good)
	badSum[len(badSum)-6]++

	var huge bytes.Buffer
	if err := tar.NewWriter(&huge).WriteHeader(&tar.Header{Name: "big", Size: limits.TreeBytes + 1}); err != nil {
		t.Fatal(err)
	}
	manyCopies := []member{file("f", strings.Repeat("x", 1<<20))}
	for i := range limits.TreeBytes >> 20 {
		manyCopies = append(manyCopies, symlink(fmt.Sprint("l", i), "f"))
	}
	fanOut := []member{file("d0/f", "")}
	for level := 1; level < 7; level++ {
		for i := range 10 {
			fanOut = append(fanOut, symlink(fmt.Sprintf("d%d/%d", level, i), fmt.Sprint("../d", level-1)))
		}
	}

	for name, tc := range map[string]struct {
		data []byte
		want string
	}{
		"no bytes":            {nil, "not a tar"},
		"YAML":                {[]byte(strings.Repeat("a: b\n", 300)), "not a tar"},
		"gzipped YAML":        {zipped([]byte("a: b\n")), "not a tar"},
		"cut short":           {good[:len(good)-12], "damaged"},
		"wrong checksum":      {badSum, "damaged"},
		"parent path":         {tarOf(t, file("a/../../x", "")), "leads out"},
		"absolute path":       {tarOf(t, file("/x", "")), "leads out"},
		"link upwards":        {tarOf(t, file("x", ""), symlink("l", "../x")), `link "l"`},
		"absolute link":       {tarOf(t, file("x", ""), symlink("l", "/x")), `link "l"`},
		"hard link upwards":   {tarOf(t, member{tar.TypeLink, "l", "../x"}), "leads out"},
		"dangling link":       {tarOf(t, symlink("l", "gone")), `link "l"`},
		"links in a circle":   {tarOf(t, symlink("a", "b"), symlink("b", "a")), `link "a"`},
		"link to its folder":  {tarOf(t, symlink("d/l", ".")), `link "d/l"`},
		"folders in a circle": {tarOf(t, symlink("a/l", "../b"), symlink("b/l", "../a")), "circle"},
		"file under a link":   {tarOf(t, file("d/y", ""), symlink("l", "d"), file("l/x", "")), "both a folder"},
		"device":              {tarOf(t, member{tar.TypeFifo, "pipe", ""}), "neither a file"},
		"huge file":           {huge.Bytes(), "larger than 100 MiB"},
		"huge through links":  {tarOf(t, manyCopies...), "larger than 100 MiB"},
		"many through links":  {tarOf(t, fanOut...), "more than 50000 files"},
	} {
		t.Run(name, func(t *testing.T) {
			if _, err := Unpack(tc.data); err == nil || !strings.Contains(err.Error(), tc.want) {
				t.Errorf("got %v, want an error with %q", err, tc.want)
			}
		})
	}
}

func TestPackRefuses(t *testing.T) {
	for want, files := range map[string][]File{
		"leads out": {{Path: "../x"}},
		"no name":   {{Path: ""}},
		"two files": {{Path: "a"}, {Path: "./a"}},
	} {
		if _, err := Pack(files); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestPackIgnoresOrderAndPackInOrderKeepsIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var files []File
		for _, name := range rapid.SliceOfNDistinct(rapid.StringMatching(`([a-cé]{1,60}/){0,3}[x-z]{1,3}`), 0, 6, rapid.ID).Draw(t, "names") {
			files = append(files, File{Path: name, Data: rapid.SliceOf(rapid.Byte()).Draw(t, "data")})
		}
		first, err := Pack(files)
		if err != nil {
			t.Fatal(err)
		}
		if second, _ := Pack(rapid.Permutation(files).Draw(t, "shuffled")); !bytes.Equal(first, second) {
			t.Fatal("the same files gave other bytes")
		}
		ordered, _ := PackInOrder(files)
		if got, err := Unpack(ordered); err != nil || listing(got) != listing(files) {
			t.Fatalf("got %q, %v", listing(got), err)
		}
	})
}
