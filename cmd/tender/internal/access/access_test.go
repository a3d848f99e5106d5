package access_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/tenderfleet/tender/cmd/tender/internal/access"
)

const kubeconfig = `
current-context: other
clusters:
- {name: a, cluster: {server: "https://a.invalid", certificate-authority: ca, proxy-url: "http://proxy.invalid"}}
- {name: b, cluster: {server: "https://b.invalid"}}
users:
- {name: a, user: {client-certificate: cert, client-key: key, tokenFile: token}}
- {name: b, user: {token: other-token}}
contexts:
- {name: chosen, context: {cluster: a, user: a}}
- {name: other, context: {cluster: b, user: b}}
`

func load(t *testing.T, config string) (*access.Access, error) {
	t.Helper()
	dir := t.TempDir()
	for name, text := range map[string]string{"config": config, "ca": "CA", "cert": "CERT", "key": "KEY", "token": "TOKEN\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return access.Load(filepath.Join(dir, "config"), "chosen", time.Minute)
}

func TestOnlyTheChosenContextIsKeptWithItsFilesInlined(t *testing.T) {
	// As PowerShell saves the output of a command.
	wide := []byte{0xFF, 0xFE}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(kubeconfig, "\n", "\r\n"))) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, text := range []string{kubeconfig, string(wide)} {
		loaded, err := load(t, text)
		if err != nil {
			t.Fatal(err)
		}
		stored, err := loaded.Kubeconfig()
		if err != nil {
			t.Fatal(err)
		}
		config, err := clientcmd.Load(stored)
		if err != nil || len(config.Clusters)+len(config.AuthInfos)+len(config.Contexts) != 3 || config.CurrentContext != "chosen" {
			t.Fatalf("%v in\n%s", err, stored)
		}
		cluster, user := config.Clusters["a"], config.AuthInfos["a"]
		inlined := string(cluster.CertificateAuthorityData) + string(user.ClientCertificateData) + string(user.ClientKeyData) + user.Token
		if inlined != "CACERTKEYTOKEN" || cluster.CertificateAuthority+user.ClientCertificate+user.ClientKey+user.TokenFile != "" || cluster.ProxyURL == "" {
			t.Errorf("stored\n%s", stored)
		}
	}
}

func TestABadKubeconfigIsExplainedWithoutItsSecrets(t *testing.T) {
	for want, text := range map[string]string{
		"has no context":                "",
		"is not a kubeconfig":           strings.Replace(kubeconfig, "- {name: a, user", "- {name: b, user: {token: other-token}}\n- {name: a, user", 1),
		"line 8: invalid YAML":          strings.Replace(kubeconfig, "other-token", "*other-token", 1),
		"is incomplete":                 strings.Replace(kubeconfig, "cluster: a,", "cluster: c,", 1),
		"inline the kubeconfig's files": strings.Replace(kubeconfig, "client-key: key", "client-key: lost", 1),
	} {
		if _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "other-token") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
