package admission

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tenderfleet/tender/internal/admission/internal/fields"
	"github.com/tenderfleet/tender/internal/content/agekey"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/pkg/api"
)

func checkConfigMap(c *fields.Checker, configMap *corev1.ConfigMap) {
	binary := field.NewPath("binaryData")
	checkSize(c, checkData(c, field.NewPath("data"), configMap.Data)+checkData(c, binary, configMap.BinaryData))
	for _, key := range slices.Sorted(maps.Keys(configMap.BinaryData)) {
		if _, both := configMap.Data[key]; both {
			c.Refuse(binary.Key(key), "is also a key of data")
		}
	}
}

// checkSecret also folds stringData into data and sets the type, as an API server does.
func checkSecret(c *fields.Checker, secret *corev1.Secret) {
	for key := range secret.StringData {
		delete(secret.Data, key)
	}
	checkSize(c, checkData(c, field.NewPath("data"), secret.Data)+checkData(c, field.NewPath("stringData"), secret.StringData))
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = make(map[string][]byte, len(secret.StringData))
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
	secret.Type = cmp.Or(secret.Type, corev1.SecretTypeOpaque)
	if api.HoldsSOPSKeys(secret) && !api.IsMasked(secret) {
		checkSOPSKeys(c, secret)
	}
}

func checkSOPSKeys(c *fields.Checker, secret *corev1.Secret) {
	at, entries := field.NewPath("data"), agekey.Entries(secret)
	if len(entries) == 0 {
		c.Refuse(at, "needs an entry whose name ends in %s, since the Secret has the label %s", api.SOPSKeySuffix, api.LabelSOPSKey)
	}
	for _, name := range entries {
		if _, err := agekey.Parse(secret.Data[name]); err != nil {
			c.Refuse(at.Key(name), "%v", err)
		}
	}
}

// checkData checks the keys and returns the size of the values.
func checkData[V string | []byte](c *fields.Checker, at *field.Path, data map[string]V) (size int) {
	for _, key := range slices.Sorted(maps.Keys(data)) {
		if key == "" {
			c.Refuse(at, "has an empty key")
		}
		c.DataKey(at.Key(key), key)
		size += len(data[key])
	}
	return size
}

func checkSize(c *fields.Checker, size int) {
	if size > limits.DataBytes {
		c.Refuse(nil, "holds %d bytes, and the limit is %d MiB (%d); split it, or use a GitRepository, an OCIRepository or a remoteURL", size, limits.DataBytes>>20, limits.DataBytes)
	}
}
