package shard

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tenderfleet/tender/pkg/api"
)

const (
	namePrefix = "tender-deployer-"
	maxSlug    = validation.DNS1123LabelMaxLength - len(namePrefix)
)

var (
	unfit     = regexp.MustCompile(`[^a-z0-9]+`)
	hashedEnd = regexp.MustCompile(`--[0-9a-f]{12}$`)
)

// Name is that of a shard's Deployment. It is a DNS label, and no two keys share one.
func Name(key api.Shard) string { return namePrefix + slug(key) }

// slug is the key itself where that fits. A key that looks like another's slug is hashed too.
func slug(key api.Shard) string {
	text := string(key)
	if len(text) <= maxSlug && len(validation.IsDNS1123Label(text)) == 0 && !hashedEnd.MatchString(text) {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	end := fmt.Sprintf("--%x", sum[:6])
	start := unfit.ReplaceAllString(strings.ToLower(text), "-")
	start = strings.Trim(start[:min(len(start), maxSlug-len(end))], "-")
	return cmp.Or(start, "key") + end
}
