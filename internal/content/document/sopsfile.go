package document

import (
	"bytes"
	"path"
	"regexp"
	"strings"
)

// SOPSFormat is the format of a file that SOPS has encrypted.
type SOPSFormat int

// The formats. A binary file is wrapped in JSON.
const (
	NotSOPS SOPSFormat = iota
	SOPSYAML
	SOPSJSON
	SOPSDotenv
	SOPSINI
	SOPSBinary
)

// SOPSBlock is the field in which SOPS keeps a document's keys and MAC.
const SOPSBlock = "sops"

var (
	dotenvMAC = regexp.MustCompile(`(?m)^sops_mac=ENC\[`)
	iniMAC    = regexp.MustCompile(`(?ms)^\[sops\]$.*^mac *= *ENC\[`)
)

// SOPSFormatOf tells a whole file that SOPS has encrypted from any other: from one that only holds such a file or value,
// and from a SopsSecret. It goes by the content, since the key of a ConfigMap may have any name. The name only tells a JSON
// file whose one field is "data" from a binary file.
func SOPSFormatOf(name string, data []byte) SOPSFormat {
	if !MayHoldSOPS(data) {
		return NotSOPS
	}
	text, err := boundedText(data)
	if err != nil || !strings.Contains(text, sopsPrefix) {
		return NotSOPS
	}
	switch {
	case dotenvMAC.MatchString(text):
		return SOPSDotenv
	case iniMAC.MatchString(text):
		return SOPSINI
	}
	documents, _, _ := readMaps(data) // Whoever reads the file reports its faults.
	for _, fields := range documents {
		if SOPSMAC(fields) == "" || fields["kind"] == "SopsSecret" {
			continue
		}
		_, wraps := fields["data"].(string)
		switch {
		case !jsonStart.MatchString(text):
			return SOPSYAML
		case wraps && len(fields) == 2 && !strings.EqualFold(path.Ext(name), ".json"):
			return SOPSBinary
		}
		return SOPSJSON
	}
	return NotSOPS
}

// SOPSMAC returns the MAC in a document's SOPSBlock, or "". It is the same in all the documents of one file.
func SOPSMAC(fields map[string]any) string {
	block, _ := fields[SOPSBlock].(map[string]any)
	mac, _ := block["mac"].(string)
	return mac
}

// MayHoldSOPS is a quick test that no encrypted file fails.
func MayHoldSOPS(data []byte) bool {
	inUTF16 := bytes.HasPrefix(data, []byte{0xFF, 0xFE}) || bytes.HasPrefix(data, []byte{0xFE, 0xFF})
	return inUTF16 || bytes.Contains(data, []byte(sopsPrefix))
}
