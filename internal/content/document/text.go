package document

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const byteOrderMark = "\uFEFF"

// Text returns a text file as UTF-8 with LF line ends and no byte order mark. It reads UTF-8, and UTF-16 with or
// without a mark. Any other encoding is an error, since guessing one would change the text without a word.
func Text(data []byte) (string, error) {
	text := string(data)
	if order := utf16Order(data); order != nil {
		var err error
		if text, err = decodeUTF16(data, order); err != nil {
			return "", err
		}
	}
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = strings.ReplaceAll(text, "\r", "\n")
	// Files that were joined with cat keep their marks, each at the start of a line.
	text = strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n")
	if utf8.ValidString(text) && strings.IndexByte(text, 0) < 0 {
		return text, nil
	}
	number := 0
	for line := range strings.Lines(text) {
		number++
		if !utf8.ValidString(line) || strings.IndexByte(line, 0) >= 0 {
			break
		}
	}
	return "", &lineError{number, "this is neither UTF-8 nor UTF-16 text; save the file as UTF-8"}
}

// utf16Order is nil for anything but UTF-16. Without a mark it goes by the zero byte of a first ASCII character.
func utf16Order(data []byte) binary.ByteOrder {
	switch {
	case len(data) < 2:
		return nil
	case bytes.HasPrefix(data, []byte{0xFF, 0xFE}), data[0] != 0 && data[1] == 0:
		return binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xFE, 0xFF}), data[0] == 0 && data[1] != 0:
		return binary.BigEndian
	}
	return nil
}

func decodeUTF16(data []byte, order binary.ByteOrder) (string, error) {
	if len(data)%2 != 0 {
		return "", errors.New("the text begins as UTF-16 but ends in half a character; save the file as UTF-8")
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units)), nil
}
