package access

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAChangePastALimitIsRefusedByTheCommandLineAndByThePlanner(t *testing.T) {
	s := newSite(t)
	objects := make([]string, 50_001)
	for i := range objects {
		objects[i] = fmt.Sprintf(`{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"n%d"}}`, i)
	}
	const tooMany = "more than the limit of 50000 objects"
	// With no server to reach, only the command line can have refused.
	s.elsewhere().fail(strings.Join(objects, "\n"), "apply -f -", tooMany)
	s.elsewhere().fail("", "apply -f /dev/zero", "/dev/zero takes the change beyond the limit of 64 MiB")
	s.want(s.post(s.root, "?wait=60", event("many", applyType, batch(objects...))), http.StatusRequestEntityTooLarge, tooMany)
	s.want(s.post(s.root, "?wait=60", event("deep", applyType, strings.Repeat("[", 501)+strings.Repeat("]", 501))), http.StatusUnprocessableEntity, "nested more than 500 levels")

	// These files are within the limit, and their JSON is not.
	folder := s.TempDir()
	for i := range 12 {
		s.must(os.WriteFile(filepath.Join(folder, fmt.Sprint(i, ".json")), []byte(configMap("shop", fmt.Sprint("c", i), strings.Repeat("<", 1<<20))), 0o600))
	}
	s.admin().fail("", "apply -f "+folder, "as JSON, and the limit is 64 MiB")
	equal(s, "what is stored", s.admin().run("get cm -A -o name")+s.admin().run("get namespaces -o name"), "")
}
