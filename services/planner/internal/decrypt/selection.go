package decrypt

import (
	"maps"
	"slices"
	"sync"

	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/resolve"
)

// source is the files of some content.
type source struct {
	files []archive.File
	// places has the index of each file.
	places map[string]int
	// suspects are the files that may be encrypted. Each has a test that parses it when it is first called.
	suspects map[string]func() bool
}

func sourceOf(files []archive.File) source {
	s := source{files: files, places: make(map[string]int, len(files)), suspects: map[string]func() bool{}}
	for i, file := range files {
		s.places[file.Path] = i
		if document.MayHoldSOPS(file.Data) {
			s.suspects[file.Path] = sync.OnceValue(func() bool { return document.SOPSFormatOf(file.Path, file.Data) != document.NotSOPS })
		}
	}
	return s
}

func (d *Decrypter) sourceOf(e resolve.Encrypted) (s source, readable bool) {
	if s, known := d.sources.Get(e.Content.Blob); known {
		return s, true
	}
	files, err := e.Files()
	if err != nil {
		return s, false
	}
	s = sourceOf(files)
	if len(s.suspects) > 0 {
		size := 0
		for _, file := range files {
			size += len(file.Path) + len(file.Data)
		}
		d.sources.Put(e.Content.Blob, s, size)
	}
	return s, true
}

// selection gathers the files of a source that one unit reads.
type selection struct {
	*Decrypter
	from source
	keys func() resolve.Keys

	// plain and decoys have each file that was read, by its index in the source.
	plain, decoys map[int][]byte
	encrypted     bool
	// err is that of the first file that could not be decrypted, which failed names.
	err    error
	failed string
}

func (d *Decrypter) selection(from source, keys func() resolve.Keys) *selection {
	return &selection{Decrypter: d, from: from, keys: sync.OnceValue(keys), plain: map[int][]byte{}, decoys: map[int][]byte{}}
}

func (s *selection) read(e resolve.Encrypted) {
	m := e.Manifests
	if m != nil && m.Kustomization != nil {
		kustomize.Reads(m.Path, m.Kustomization.Components, s.take)
		return
	}
	for _, file := range s.from.files {
		if m == nil || !e.Content.Tree || m.IsManifest(file.Path) {
			s.take(kustomize.Input{Path: file.Path})
		}
	}
}

// take adds a file, and returns its plain text. One that is copied into a ConfigMap stays encrypted, since anybody may read that.
func (s *selection) take(in kustomize.Input) (data []byte, isFile bool) {
	at, isFile := s.from.places[in.Path]
	if !isFile {
		return nil, false
	}
	if _, taken := s.plain[at]; !taken {
		s.plain[at], s.decoys[at] = s.from.files[at].Data, s.from.files[at].Data
	}
	if isEncrypted := s.from.suspects[in.Path]; isEncrypted != nil && !in.InConfigMap && s.err == nil && isEncrypted() {
		s.encrypted = true
		plain, err := s.File(in.Path, s.from.files[at].Data, s.keys())
		s.plain[at], s.decoys[at] = plain.Data, plain.Decoy
		s.err, s.failed = err, in.Path
	}
	return s.plain[at], true
}

// files lists plain or decoys in the source's order.
func (s *selection) files(data map[int][]byte) (files []archive.File) {
	for _, at := range slices.Sorted(maps.Keys(data)) {
		files = append(files, archive.File{Path: s.from.files[at].Path, Data: data[at]})
	}
	return files
}

func (s *selection) failure(c wire.Content) error {
	noun := redact.Safe("file")
	if kind := c.Source.Kind; !c.Tree && (kind == api.KindConfigMap || kind == api.KindSecret) {
		noun = "key"
	}
	return redact.Errorf("%s %s %w", noun, redact.Safe(s.failed), s.err)
}
