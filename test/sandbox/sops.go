package sandbox

import (
	"embed"
	"strings"
)

// The sops command has made these files, so that tests need not link its library. Most manifests have mac_only_encrypted,
// which lets a test name them.
//
//go:embed testdata/sops
var sopsFiles embed.FS

// SOPSFile names a file that SOPS has encrypted, or an age key.
type SOPSFile string

// Each value in the files begins with SOPSPrefix.
const (
	SOPSPrefix   = "sealed-"
	SOPSPassword = SOPSPrefix + "password"
)

// The files. All but SOPSRotatedSecret are encrypted for SOPSKey.
const (
	SOPSKey       SOPSFile = "first.agekey"
	SOPSSecondKey SOPSFile = "second.agekey"
	// SOPSSecret has SOPSPassword under "password". SOPSRotatedSecret is the same, for SOPSSecondKey.
	SOPSSecret        SOPSFile = "secret.yaml"
	SOPSRotatedSecret SOPSFile = "rotated.yaml"
	// SOPSWholeSecret is the same Secret as default/whole, with its kind and name encrypted too.
	SOPSWholeSecret SOPSFile = "whole.yaml"
	// SOPSConfigMap has "value: sealed-setting".
	SOPSConfigMap SOPSFile = "configmap.yaml"
	// SOPSValuesSecret is a Secret for valuesFrom, with "value: sealed-stored".
	SOPSValuesSecret SOPSFile = "stored.yaml"
	// SOPSValues is "value: sealed-value", and SOPSFailingValues "fail: sealed-failure".
	SOPSValues        SOPSFile = "values.yaml"
	SOPSFailingValues SOPSFile = "fail.yaml"
	// SOPSDotenv is "password=sealed-variable".
	SOPSDotenv SOPSFile = "secret.env"
)

// Text is the file's content.
func (f SOPSFile) Text() string {
	data, err := sopsFiles.ReadFile("testdata/sops/" + string(f))
	if err != nil {
		panic(err)
	}
	return string(data)
}

// Named is the text of a manifest with a namespace and a name.
func (f SOPSFile) Named(namespace, name string) string {
	return strings.NewReplacer("$NS", namespace, "$NAME", name).Replace(f.Text())
}
