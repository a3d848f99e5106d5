package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tenderfleet/tender/cmd/tender/internal/backup"
	"github.com/tenderfleet/tender/internal/content/document"
)

// passphraseVariable has no flag, since others can see a command line.
const passphraseVariable = "TENDER_BACKUP_PASSPHRASE"

// backupKeyFlags say how a backup is encrypted.
type backupKeyFlags struct {
	passphraseFile, identityFile string
	recipients                   []string
}

func (f *backupKeyFlags) registerPassphrase(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.passphraseFile, "passphrase-file", "", "file with the backup's passphrase (default: the variable "+passphraseVariable+", if set)")
}

// passphrase is "" if none is given.
func (f backupKeyFlags) passphrase() (string, error) {
	if f.passphraseFile == "" {
		return strings.TrimSpace(os.Getenv(passphraseVariable)), nil
	}
	return readSecret("--passphrase-file", f.passphraseFile)
}

func (f backupKeyFlags) lock() (backup.Lock, error) {
	passphrase, err := f.passphrase()
	if err != nil {
		return nil, err
	}
	return backup.NewLock(passphrase, f.recipients)
}

func (f backupKeyFlags) keys() (backup.Keys, error) {
	var identities string
	passphrase, err := f.passphrase()
	if err == nil && f.identityFile != "" {
		identities, err = readSecret("--identity-file", f.identityFile)
	}
	if err != nil {
		return nil, err
	}
	return backup.NewKeys(passphrase, identities)
}

// readSecret drops what an editor adds to a file, so that a secret is the same however it is given.
func readSecret(flag, path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", fmt.Errorf("read %s: %w", flag, err)
	}
	secret, err := document.Text(content)
	if err != nil {
		return "", fmt.Errorf("%s: %s is not text; save it as UTF-8", flag, path)
	}
	secret = strings.TrimSpace(secret)
	if secret == "" {
		return "", fmt.Errorf("%s: %s is empty", flag, path)
	}
	return secret, nil
}
