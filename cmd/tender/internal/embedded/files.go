package embedded

import (
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/tenderfleet/tender/internal/connect"
)

// fingerprint is a checksum of the names and the contents of all the streams' files.
func fingerprint(home connect.Home) (string, error) {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	files := os.DirFS(streamsFolder(home))
	err := fs.WalkDir(files, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file, err := files.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		size, err := io.Copy(sum, file)
		fmt.Fprintln(sum, name, size)
		return err
	})
	return fmt.Sprintf("%08x", sum.Sum32()), err
}

// block is one of the files in which NATS keeps a stream's messages. When NATS rebuilds its index, it cuts a block off
// at the first flaw, and then shows a stream that looks sound. Only the size of the file tells.
type block struct {
	// file stays open while NATS starts. So a block that NATS compacts or deletes in its ordinary work keeps its size here.
	file *os.File
	size int64
}

// openBlocks opens the blocks of a stream that are not empty, the oldest first. The caller closes them, also after an error.
func openBlocks(folder string) ([]block, error) {
	names, _ := fs.Glob(os.DirFS(folder), "msgs/*.blk") // Only a bad pattern is an error.
	byNumber := map[int]string{}
	for _, name := range names {
		var number int
		if _, err := fmt.Sscanf(name, "msgs/%d.blk", &number); err == nil {
			byNumber[number] = name
		}
	}
	var blocks []block
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		path := filepath.Join(folder, byNumber[number])
		info, err := os.Stat(path)
		if err != nil {
			return blocks, err
		}
		if info.Size() == 0 {
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			return blocks, err
		}
		blocks = append(blocks, block{file, info.Size()})
	}
	return blocks, nil
}

func (b block) wasCut() bool {
	now, err := b.file.Stat()
	return err == nil && now.Size() < b.size
}
