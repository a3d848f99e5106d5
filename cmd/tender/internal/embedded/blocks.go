package embedded

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/minio/highwayhash"
)

// NATS keeps a stream in numbered blocks, each with a key of its own. A block is a row of records: a header, a subject,
// the message and a checksum. The header has the record's length, its sequence number, a time and the subject's length.
const (
	recordHeader   = 4 + 8 + 8 + 2
	recordChecksum = 8
	// hasHeadersFlag is in the length, and sequenceFlags mark a message as erased or deleted.
	hasHeadersFlag = 1 << 31
	sequenceFlags  = 1<<63 | 1<<62

	compressedMagic = "cmp\x01"
)

// readStream reads a stream's blocks and changes no message. It returns the last sequence number in them, or an error if they
// do not hold all that was written up to a given one. A flaw behind that one is a write that was cut short.
//
// NATS itself cuts a block off at its first flaw and deletes one whose key is bad, both without a word.
func readStream(dir, key string, written uint64) (last uint64, err error) {
	if _, err := os.Stat(filepath.Join(dir, "__new_msgs__")); err == nil {
		return written, nil // A purge of everything was cut short, and NATS finishes it.
	}
	numbers, err := blockNumbers(dir)
	if err != nil {
		return 0, err
	}
	for _, number := range numbers {
		content, err := openBlock(dir, key, number)
		if bytes.HasPrefix(content, []byte(compressedMagic)) {
			return written, nil // An operator has tuned the stream.
		}
		if err == nil && len(content) == 0 {
			err = dropEmptyBlock(dir, number)
		}
		if err == nil {
			var through uint64
			through, err = readRecords(content, fmt.Sprintf("%s-%d", filepath.Base(dir), number))
			last = max(last, through)
		}
		if err != nil && last < written {
			return 0, fmt.Errorf("msgs/%d.blk %w", number, err)
		}
	}
	if last < written {
		return 0, fmt.Errorf("it ends at message %d, and %d were written", last, written)
	}
	return last, nil
}

// dropEmptyBlock spares NATS two mistakes. It cannot open a stream whose new block was left without a key by a kill,
// and it takes its index's word for what an emptied block holds.
func dropEmptyBlock(dir string, number int) error {
	for _, name := range []string{"index.db", strconv.Itoa(number) + ".blk"} {
		if err := os.Remove(filepath.Join(dir, "msgs", name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("is empty: %w", err)
		}
	}
	return nil
}

func blockNumbers(dir string) (numbers []int, err error) {
	entries, err := os.ReadDir(filepath.Join(dir, "msgs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		digits, isBlock := strings.CutSuffix(entry.Name(), ".blk")
		if number, err := strconv.Atoi(digits); isBlock && err == nil {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, nil
}

// openBlock returns a block in the clear. One without a key is taken to be so already.
func openBlock(dir, key string, number int) ([]byte, error) {
	name := filepath.Join(dir, "msgs", strconv.Itoa(number))
	content, err := os.ReadFile(name + ".blk")
	if err != nil {
		return nil, fmt.Errorf("cannot be read: %w", err)
	}
	sealed, err := os.ReadFile(name + ".key")
	if errors.Is(err, fs.ErrNotExist) || len(content) == 0 {
		return content, nil
	} else if err != nil {
		return nil, fmt.Errorf("has a key that cannot be read: %w", err)
	}
	seed, err := unseal(key, fmt.Sprintf("%s:%d", filepath.Base(dir), number), sealed)
	if err != nil {
		return nil, errors.New("has a damaged key")
	}
	block, err := aes.NewCipher(seed)
	if err != nil {
		return nil, err
	}
	cipher.NewCTR(block, sealed[:block.BlockSize()]).XORKeyStream(content, content)
	return content, nil
}

// readRecords returns the highest sequence number before the block's end or its first flaw.
func readRecords(block []byte, name string) (last uint64, err error) {
	hashKey := sha256.Sum256([]byte(name))
	hash, err := highwayhash.New64(hashKey[:])
	if err != nil {
		return 0, err
	}
	for rest := block; len(rest) > 0; {
		flaw := func() error { return fmt.Errorf("is unreadable from byte %d", len(block)-len(rest)) }
		if len(rest) < recordHeader {
			return last, flaw()
		}
		field := binary.LittleEndian.Uint32(rest)
		length, subjectEnd := int(field&^hasHeadersFlag), recordHeader+int(binary.LittleEndian.Uint16(rest[20:]))
		message, sum := subjectEnd, length-recordChecksum
		if field&hasHeadersFlag != 0 {
			message += 4
		}
		if length > len(rest) || message > sum {
			return last, flaw()
		}
		hash.Reset()
		hash.Write(rest[4:20])
		hash.Write(rest[recordHeader:subjectEnd])
		hash.Write(rest[message:sum])
		if hash.Sum64() != binary.LittleEndian.Uint64(rest[sum:]) {
			return last, flaw()
		}
		last, rest = max(last, binary.LittleEndian.Uint64(rest[4:])&^sequenceFlags), rest[length:]
	}
	return last, nil
}
