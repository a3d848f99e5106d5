package sandbox

import (
	"bytes"
	"debug/elf"
	"debug/gosym"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// wallEpoch is the seconds from 1885 to 1970, which time.Now adds to the system's reading.
const wallEpoch = 2_682_288_000

// CopyWithWrongClock copies a Go program, and edits one constant so that the copy's wall clock is ahead by some time.
// Go reads the clock without libc, so libfaketime has no effect, and Linux has no namespace for the wall clock.
func CopyWithWrongClock(from, to string, ahead time.Duration) error {
	program, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	code, err := codeOf(program, "time.Now")
	if err != nil {
		return fmt.Errorf("%s: %w", from, err)
	}
	constant := binary.LittleEndian.AppendUint32(nil, wallEpoch)
	if count := bytes.Count(code, constant); count != 1 {
		return fmt.Errorf("time.Now has its epoch %d times, not once: this version of Go needs another edit", count)
	}
	before, _, _ := bytes.Cut(code, constant)
	binary.LittleEndian.PutUint32(code[len(before):], uint32(wallEpoch+int64(ahead/time.Second)))

	// A child that is forked meanwhile would have the file open for writing, and so keep it from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return os.WriteFile(to, program, 0o700)
}

// codeOf returns the part of the program that is a function. It goes by Go's own table, which stripping leaves in.
func codeOf(program []byte, name string) ([]byte, error) {
	file, err := elf.NewFile(bytes.NewReader(program))
	if err != nil {
		return nil, err
	}
	text, lines := file.Section(".text"), file.Section(".gopclntab")
	if text == nil || lines == nil {
		return nil, errors.New("it is no Go program")
	}
	table, err := gosym.NewTable(nil, gosym.NewLineTable(program[lines.Offset:][:lines.Size], text.Addr))
	if err != nil {
		return nil, err
	}
	function := table.LookupFunc(name)
	if function == nil {
		return nil, fmt.Errorf("it has no function %s", name)
	}
	return program[text.Offset+function.Entry-text.Addr:][:function.End-function.Entry], nil
}
