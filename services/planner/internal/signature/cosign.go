package signature

import (
	"bytes"
	"crypto"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	sigstore "github.com/sigstore/sigstore/pkg/signature"
)

// The media types of the layers that hold Cosign's signatures.
const (
	BundleMediaType  = "application/vnd.dev.sigstore.bundle.v0.3+json"
	PayloadMediaType = "application/vnd.dev.cosign.simplesigning.v1+json"
)

const (
	signatureAnnotation = "dev.cosignproject.cosign/signature"
	statementType       = "application/vnd.in-toto+json"
	signaturePredicate  = "https://sigstore.dev/cosign/sign/v1"
	payloadType         = "cosign container image signature"
)

// Layer is a signature as a registry has it: a bundle, or in the older form a payload whose annotations have the rest.
type Layer struct {
	MediaType   string
	Data        []byte
	Annotations map[string]string
}

// Cosign checks the signatures of manifests.
type Cosign struct {
	keys []sigstore.Verifier
	// keyless is set if there are no keys.
	keyless *keyless
}

// Cosign reads the keys, or else the trust root.
func (t *Trust) Cosign() (*Cosign, error) {
	if len(t.CosignKeys) == 0 {
		keyless, err := newKeyless(t.Root, t.Identities)
		return &Cosign{keyless: keyless}, err
	}
	c := &Cosign{}
	for _, file := range t.CosignKeys {
		keys, err := readPublicKeys(file)
		if err != nil {
			return nil, err
		}
		c.keys = append(c.keys, keys...)
	}
	return c, nil
}

var errNoPublicKey = errors.New("a Cosign key is not a public key in PEM, as in cosign.pub")

func readPublicKeys(file []byte) (keys []sigstore.Verifier, err error) {
	for block, rest := pem.Decode(asText(file)); block != nil; block, rest = pem.Decode(rest) {
		key, err := x509.ParsePKIXPublicKey(block.Bytes)
		if err != nil {
			return nil, errNoPublicKey
		}
		// Cosign once hashed with SHA-256 whatever the key, and now picks the hash that suits it.
		older, err := sigstore.LoadVerifier(key, crypto.SHA256)
		if err != nil {
			return nil, errNoPublicKey
		}
		keys = append(keys, older)
		if newer, err := sigstore.LoadDefaultVerifier(key); err == nil {
			keys = append(keys, newer)
		}
	}
	if len(keys) == 0 {
		return nil, errNoPublicKey
	}
	return keys, nil
}

// claim is what a layer says, before anybody is known to have signed it.
type claim struct {
	// signature is over message, which names the manifests in digests.
	message, signature []byte
	digests            []string
}

// Verify returns nil if the layer is a trusted signature of the manifest with that digest.
func (c *Cosign) Verify(layer Layer, digest string) error {
	read := readPayload
	if layer.MediaType == BundleMediaType {
		read = readBundle
	}
	claimed, err := read(layer)
	if err != nil {
		return err
	}
	if !slices.Contains(claimed.digests, digest) {
		return errors.New("a signature is for another digest")
	}
	if c.keyless != nil {
		return c.keyless.verify(layer, claimed, digest)
	}
	for _, key := range c.keys {
		if key.VerifySignature(bytes.NewReader(claimed.signature), bytes.NewReader(claimed.message)) == nil {
			return nil
		}
	}
	return errors.New("a signature is not made with a trusted key")
}

var errUnreadable = errors.New("a signature cannot be read")

func readPayload(layer Layer) (claim, error) {
	var payload struct {
		Critical struct {
			Type  string `json:"type"`
			Image struct {
				Digest string `json:"docker-manifest-digest"`
			} `json:"image"`
		} `json:"critical"`
	}
	signature, err := base64.StdEncoding.DecodeString(layer.Annotations[signatureAnnotation])
	if err != nil || json.Unmarshal(layer.Data, &payload) != nil || payload.Critical.Type != payloadType {
		return claim{}, errUnreadable
	}
	return claim{message: layer.Data, signature: signature, digests: []string{payload.Critical.Image.Digest}}, nil
}

func readBundle(layer Layer) (claim, error) {
	var bundle struct {
		Envelope struct {
			Payload     []byte `json:"payload"`
			PayloadType string `json:"payloadType"`
			Signatures  []struct {
				Sig []byte `json:"sig"`
			} `json:"signatures"`
		} `json:"dsseEnvelope"`
	}
	var statement struct {
		PredicateType string `json:"predicateType"`
		Subject       []struct {
			Digest map[string]string `json:"digest"`
		} `json:"subject"`
	}
	envelope := &bundle.Envelope
	if json.Unmarshal(layer.Data, &bundle) != nil || envelope.PayloadType != statementType || len(envelope.Signatures) != 1 ||
		json.Unmarshal(envelope.Payload, &statement) != nil {
		return claim{}, errUnreadable
	}
	// A trusted key may also attest that the artifact has failed a scan.
	if statement.PredicateType != signaturePredicate {
		return claim{}, errors.New("an attestation is not a signature")
	}
	claimed := claim{
		message:   fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(statementType), statementType, len(envelope.Payload), envelope.Payload),
		signature: envelope.Signatures[0].Sig,
	}
	for _, subject := range statement.Subject {
		for algorithm, sum := range subject.Digest {
			claimed.digests = append(claimed.digests, algorithm+":"+sum)
		}
	}
	return claimed, nil
}
