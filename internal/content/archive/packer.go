package archive

import (
	"bytes"
	"hash/crc32"
	"slices"
)

// filesPerRun is the average. Shorter runs compress worse, and longer ones make an edit cost more.
const filesPerRun = 64

// Packer packs one version of a tree after another, and compresses again only the runs of files in which they differ.
// Each run is a gzip member of its own. Equal files give equal bytes, though not those of Pack. The zero value is ready.
type Packer struct {
	// runs are those of the last tree, by their first path.
	runs map[string]run
}

type run struct {
	files  []File
	packed []byte
}

// Pack keeps the files, which must not change.
func (p *Packer) Pack(files []File) ([]byte, error) {
	files, err := cleanAll(files)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(files, byPath)
	runs, start := map[string]run{}, 0
	var parts [][]byte
	for i, file := range files {
		// The paths alone say where a run ends, so a new file moves no other run's ends.
		if i < len(files)-1 && crc32.ChecksumIEEE([]byte(file.Path))%filesPerRun != 0 {
			continue
		}
		next := run{files: slices.Clone(files[start : i+1])}
		last := p.runs[files[start].Path]
		if slices.EqualFunc(last.files, next.files, func(a, b File) bool { return a.Path == b.Path && bytes.Equal(a.Data, b.Data) }) {
			next.packed = last.packed
		} else if next.packed, err = compress(next.files, false); err != nil {
			return nil, err
		}
		runs[files[start].Path] = next
		parts = append(parts, next.packed)
		start = i + 1
	}
	p.runs = runs
	end, err := compress(nil, true)
	return slices.Concat(append(parts, end)...), err
}
