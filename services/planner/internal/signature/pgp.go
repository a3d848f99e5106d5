package signature

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/clearsign"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"go.yaml.in/yaml/v3"
)

const (
	pgpKeysStart      = "-----BEGIN PGP PUBLIC KEY BLOCK-----"
	pgpSignatureStart = "-----BEGIN PGP SIGNATURE-----"
)

// The parser's own error may quote the file, which may be a Secret that holds something else.
var errNoKeyring = errors.New("a keyring does not hold OpenPGP public keys as `gpg --export` writes them")

// VerifyProvenance checks a chart's archive against the file that `helm package --sign` has written beside it. That
// must list the archive under the chart's name and version, so that no other signed chart can stand in for it.
func (t *Trust) VerifyProvenance(name, version string, archive, provenance []byte) error {
	block, _ := clearsign.Decode(asText(provenance))
	if block == nil {
		return errors.New("its provenance file holds no signed text")
	}
	if err := t.verifyPGP(block.Bytes, block.ArmoredSignature.Body); err != nil {
		return err
	}
	// The chart's metadata comes first, and then the sums.
	var sums struct {
		Files map[string]string `yaml:"files"`
	}
	_, listed, _ := bytes.Cut(block.Plaintext, []byte("\n...\n"))
	if yaml.Unmarshal(listed, &sums) != nil {
		return errors.New("its provenance file lists no archives")
	}
	file := name + "-" + version + ".tgz"
	switch signed, sum := sums.Files[file], fmt.Sprintf("sha256:%x", sha256.Sum256(archive)); {
	case signed == "":
		return fmt.Errorf("its provenance file is not for %s", file)
	case signed != sum:
		return fmt.Errorf("the archive has the digest %s, and its provenance file is for %.71q", sum, signed)
	}
	return nil
}

func (t *Trust) verifyArmouredPGP(message, signature []byte) error {
	block, err := armor.Decode(bytes.NewReader(signature))
	if err != nil {
		return errors.New("its OpenPGP signature cannot be read")
	}
	return t.verifyPGP(message, block.Body)
}

// verifyPGP refuses a key that has expired or is revoked, whenever it has signed.
func (t *Trust) verifyPGP(message []byte, signature io.Reader) error {
	var keys openpgp.EntityList
	for _, keyring := range t.Keyrings {
		read, err := readKeyring(keyring)
		if err != nil {
			return err
		}
		keys = append(keys, read...)
	}
	_, err := openpgp.CheckDetachedSignature(keys, bytes.NewReader(message), signature, nil)
	if errors.Is(err, pgperrors.ErrUnknownIssuer) {
		return errors.New("it is signed with an OpenPGP key that is not trusted")
	}
	return err
}

// readKeyring takes several exports in one file too, of which the library would read only the first.
func readKeyring(keyring []byte) (openpgp.EntityList, error) {
	blocks := bytes.Split(asText(keyring), []byte(pgpKeysStart))[1:]
	if len(blocks) == 0 {
		keys, err := openpgp.ReadKeyRing(bytes.NewReader(keyring))
		if err != nil || len(keys) == 0 {
			return nil, errNoKeyring
		}
		return keys, nil
	}
	var keys openpgp.EntityList
	for _, block := range blocks {
		read, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(append([]byte(pgpKeysStart), block...)))
		if err != nil {
			return nil, errNoKeyring
		}
		keys = append(keys, read...)
	}
	return keys, nil
}
