package signature

import (
	"bytes"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/pem"
	"errors"
	"fmt"

	"golang.org/x/crypto/ssh"
)

const (
	sshSignatureStart = "-----BEGIN SSH SIGNATURE-----"
	sshMagic          = "SSHSIG"
	// gitNamespace keeps what a key has signed for another purpose from passing as a commit.
	gitNamespace = "git"
)

// sshEnvelope is what `ssh-keygen -Y sign` writes after sshMagic. OpenSSH's PROTOCOL.sshsig describes it.
type sshEnvelope struct {
	Version                   uint32
	Key                       []byte
	Namespace, Reserved, Hash string
	Signature                 []byte
}

var errUnreadableSSH = errors.New("its SSH signature cannot be read")

func (t *Trust) verifySSH(message, armoured []byte) error {
	block, _ := pem.Decode(armoured)
	if block == nil {
		return errUnreadableSSH
	}
	var (
		envelope  sshEnvelope
		signature ssh.Signature
	)
	body, hasMagic := bytes.CutPrefix(block.Bytes, []byte(sshMagic))
	if !hasMagic || ssh.Unmarshal(body, &envelope) != nil || envelope.Version != 1 || ssh.Unmarshal(envelope.Signature, &signature) != nil {
		return errUnreadableSSH
	}
	key, err := t.sshKey(envelope.Key)
	if err != nil {
		return err
	}
	if signature.Format == ssh.KeyAlgoRSA {
		return errors.New("its SSH signature uses SHA-1")
	}
	var digest []byte
	switch envelope.Hash {
	case "sha256":
		digest = new(sha256.Sum256(message))[:]
	case "sha512":
		digest = new(sha512.Sum512(message))[:]
	default:
		return errUnreadableSSH
	}
	signed := ssh.Marshal(struct {
		Namespace, Reserved, Hash string
		Digest                    []byte
	}{gitNamespace, "", envelope.Hash, digest})
	if key.Verify(append([]byte(sshMagic), signed...), &signature) != nil {
		return errors.New("its SSH signature is for something else")
	}
	return nil
}

// sshKey finds a signature's key among the trusted ones.
func (t *Trust) sshKey(encoded []byte) (ssh.PublicKey, error) {
	signer, err := ssh.ParsePublicKey(encoded)
	if err != nil {
		return nil, errUnreadableSSH
	}
	for _, file := range t.SSHKeys {
		for line := range bytes.Lines(asText(file)) {
			if line = bytes.TrimSpace(line); len(line) == 0 || line[0] == '#' {
				continue
			}
			// Options such as valid-before would be passed over, and the key trusted further than its line says.
			key, _, options, _, err := ssh.ParseAuthorizedKey(line)
			if err != nil || len(options) > 0 {
				return nil, errors.New("a .sshpub key has a line that is not a public key as in id_ed25519.pub")
			}
			if bytes.Equal(key.Marshal(), signer.Marshal()) {
				return key, nil
			}
		}
	}
	return nil, fmt.Errorf("it is signed with the SSH key %s, which is not trusted", ssh.FingerprintSHA256(signer))
}
