package helm

import (
	"helm.sh/helm/v3/pkg/release"

	"github.com/tenderfleet/tender/internal/engine/render"
)

// refuseEncryptedHooks looks at all hooks before the first write, since a hook is otherwise read only when it runs.
func refuseEncryptedHooks(hooks []*release.Hook) error {
	for _, hook := range hooks {
		objects, _ := read(hook.Path, hook.Manifest) // A hook that cannot be read fails if it ever runs.
		if err := render.RefuseEncrypted(objects...); err != nil {
			return err
		}
	}
	return nil
}
