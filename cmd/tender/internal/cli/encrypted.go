package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/content/agekey"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/sops"
)

// The variables of the sops command.
const (
	ageKeyVariable     = "SOPS_AGE_KEY"
	ageKeyFileVariable = "SOPS_AGE_KEY_FILE"
)

// userKeys are the user's own age identities.
type userKeys struct {
	ring agekey.Ring
	// faults says what could not be read. As for sops, that matters only if no key fits.
	faults []error
}

// readUserKeys looks where the sops command does. It runs no command and no plugin.
func readUserKeys() userKeys {
	var keys userKeys
	add := func(place string, data []byte) {
		ring, err := agekey.Parse(data)
		keys.ring = keys.ring.With(ring)
		if err != nil {
			keys.faults = append(keys.faults, fmt.Errorf("%s: %w", place, err))
		}
	}
	if text := os.Getenv(ageKeyVariable); text != "" {
		add(ageKeyVariable, []byte(text))
	}
	if path := os.Getenv(ageKeyFileVariable); path != "" {
		// The path is not quoted, since it may be a key that was put into the wrong variable.
		if data, err := os.ReadFile(path); err != nil {
			keys.faults = append(keys.faults, cannotRead("the file of "+ageKeyFileVariable, err))
		} else {
			add(path, data)
		}
	}
	if path := defaultKeyFile(); path != "" {
		if data, err := os.ReadFile(path); err == nil {
			add(path, data)
		} else if !errors.Is(err, fs.ErrNotExist) {
			keys.faults = append(keys.faults, cannotRead(path, err))
		}
	}
	return keys
}

// defaultKeyFile is "" for a user with no home.
func defaultKeyFile() string {
	folder, err := os.UserConfigDir()
	if xdg := os.Getenv("XDG_CONFIG_HOME"); runtime.GOOS == "darwin" && xdg != "" {
		folder, err = xdg, nil
	}
	if err != nil {
		return ""
	}
	return filepath.Join(folder, "sops", "age", "keys.txt")
}

// explain adds to the error for a missing key where keys are looked for.
func (k userKeys) explain(missing error) error {
	err := fmt.Errorf("%w; keys are read from %s, %s and sops/age/keys.txt in your configuration folder", missing, ageKeyVariable, ageKeyFileVariable)
	for _, fault := range k.faults {
		err = fmt.Errorf("%w; %w", err, fault)
	}
	return err
}

// decryption reads the documents of files that may be encrypted.
type decryption struct {
	// needsKey refuses a file that no key opens. Otherwise its Secrets are masked.
	needsKey bool
	// withoutKey warns of what the command does with a masked Secret, unless it needs only the name.
	withoutKey string
	// maySkip passes over a file whose kinds or names are encrypted too. It is for a command in which nothing follows from an
	// object's absence. skipped says that there was such a file.
	maySkip, skipped bool
	keys             *userKeys
}

func (d *decryption) ring() agekey.Ring {
	if d.keys == nil {
		d.keys = new(readUserKeys())
	}
	return d.keys.ring
}

// warning is one line that says that a file is read with no key.
func (d *decryption) warning(missing error, consequence string) string {
	parts := []string{missing.Error(), consequence}
	for _, fault := range d.keys.faults {
		parts = append(parts, fault.Error())
	}
	return oneLine(joinSome("; ", parts...))
}

func (d *decryption) skip(missing error, warnings io.Writer) {
	d.skipped = true
	fmt.Fprintln(warnings, "warning:", d.warning(missing, "the file is left out, since it "+document.ErrUnmaskable.Error()))
}

// open is the Decrypt of folder.Keys for the user's keys.
func (d *decryption) open(name string, data []byte) (plain, decoy []byte, err error) {
	opened, err := sops.Decrypt(name, data, d.ring())
	return opened.Data, opened.Decoy, err
}

func (d *decryption) read(name string, data []byte, warnings io.Writer) ([]document.Document, error) {
	if document.SOPSFormatOf(name, data) == document.NotSOPS {
		return document.Read(name, data)
	}
	plain, err := sops.Decrypt(name, data, d.ring())
	if err == nil {
		return admission.ReadDecrypted(name, data, plain.Data)
	}
	err = fmt.Errorf("%s %w", name, err)
	switch {
	case !errors.As(err, new(*sops.NoKeyError)):
		return nil, err
	case d.needsKey:
		return nil, d.keys.explain(err)
	}
	return d.readMasked(name, data, err, warnings)
}

func (d *decryption) readMasked(name string, data []byte, missing error, warnings io.Writer) ([]document.Document, error) {
	docs, err := admission.ReadMasked(name, data)
	switch unmaskable := errors.Is(err, document.ErrUnmaskable); {
	case unmaskable && d.maySkip:
		d.skip(missing, warnings)
		return nil, nil
	case unmaskable:
		return nil, errors.Join(d.keys.explain(missing), err)
	case err == nil && d.withoutKey != "":
		fmt.Fprintln(warnings, "warning:", d.warning(missing, d.withoutKey))
	}
	return docs, err
}
