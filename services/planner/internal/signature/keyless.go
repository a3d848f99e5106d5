package signature

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	protobundle "github.com/sigstore/protobuf-specs/gen/pb-go/bundle/v1"
	protocommon "github.com/sigstore/protobuf-specs/gen/pb-go/common/v1"
	protorekor "github.com/sigstore/protobuf-specs/gen/pb-go/rekor/v1"
	"github.com/sigstore/sigstore-go/pkg/bundle"
	"github.com/sigstore/sigstore-go/pkg/root"
	"github.com/sigstore/sigstore-go/pkg/verify"

	"github.com/tenderfleet/tender/pkg/api"
)

// In the older form, these annotations have what a bundle has.
const (
	certificateAnnotation = "dev.sigstore.cosign/certificate"
	logEntryAnnotation    = "dev.sigstore.cosign/bundle"
	timestampAnnotation   = "dev.sigstore.cosign/rfc3161timestamp"
)

// keyless checks signatures whose short-lived certificates say who has made them.
type keyless struct {
	verifier *verify.Verifier
	signers  []signer
}

type signer struct{ issuer, subject *regexp.Regexp }

// newKeyless asks for a proof from each kind of log that the root has.
func newKeyless(rootJSON []byte, identities []api.OIDCIdentity) (*keyless, error) {
	trusted, err := root.NewTrustedRootFromJSON(asText(rootJSON))
	if err != nil {
		// The parser's error quotes the file, which may be a Secret that holds something else.
		return nil, errors.New("trusted_root.json is not a trust root as `cosign trusted-root create` writes it")
	}
	options := []verify.VerifierOption{verify.WithObserverTimestamps(1)}
	if len(trusted.RekorLogs()) > 0 {
		options = append(options, verify.WithTransparencyLog(1))
	}
	if len(trusted.CTLogs()) > 0 {
		options = append(options, verify.WithSignedCertificateTimestamps(1))
	}
	k := &keyless{}
	for _, identity := range identities {
		issuer, errIssuer := matchingWhole(identity.Issuer)
		subject, errSubject := matchingWhole(identity.Subject)
		if err := errors.Join(errIssuer, errSubject); err != nil {
			return nil, fmt.Errorf("matchOIDCIdentity: %w", err)
		}
		k.signers = append(k.signers, signer{issuer, subject})
	}
	k.verifier, err = verify.NewVerifier(trusted, options...)
	return k, err
}

// matchingWhole keeps ann@example.org from letting in joann@example.org.evil.test.
func matchingWhole(pattern string) (*regexp.Regexp, error) {
	if _, err := regexp.Compile(pattern); err != nil {
		return nil, err
	}
	return regexp.Compile("^(?:" + pattern + ")$")
}

func (k *keyless) verify(layer Layer, claimed claim, digest string) error {
	var (
		signed   = new(bundle.Bundle)
		artifact verify.ArtifactPolicyOption
		err      error
	)
	if layer.MediaType == BundleMediaType {
		algorithm, text, _ := strings.Cut(digest, ":")
		sum, errSum := hex.DecodeString(text)
		artifact, err = verify.WithArtifactDigest(algorithm, sum), errors.Join(errSum, signed.UnmarshalJSON(layer.Data))
	} else {
		artifact = verify.WithArtifact(bytes.NewReader(layer.Data))
		signed, err = olderBundle(layer, claimed.signature)
	}
	if err != nil {
		return fmt.Errorf("a signature is not a keyless one: %w", err)
	}
	// The identity is compared below, so that a refusal can say who has signed.
	result, err := k.verifier.Verify(signed, verify.NewPolicy(artifact, verify.WithoutIdentitiesUnsafe()))
	if err != nil {
		return fmt.Errorf("a signature does not hold under the trust root: %w", err)
	}
	certificate := result.Signature.Certificate
	if certificate == nil || !bytes.Equal(signatureIn(signed), claimed.signature) {
		return errUnreadable
	}
	issuer, subject := certificate.Issuer, certificate.SubjectAlternativeName
	if !slices.ContainsFunc(k.signers, func(s signer) bool { return s.issuer.MatchString(issuer) && s.subject.MatchString(subject) }) {
		return fmt.Errorf("a signature is by %q of the issuer %q, whom matchOIDCIdentity does not match in whole", subject, issuer)
	}
	return nil
}

// signatureIn shows that Sigstore has checked the envelope whose claim was read, and no second one in the same file.
func signatureIn(signed *bundle.Bundle) []byte {
	content, err := signed.SignatureContent()
	if err != nil {
		return nil
	}
	return content.Signature()
}

// olderBundle makes a bundle of a signature in the older form.
func olderBundle(layer Layer, signature []byte) (*bundle.Bundle, error) {
	certificate, _ := pem.Decode([]byte(layer.Annotations[certificateAnnotation]))
	if certificate == nil {
		return nil, errors.New("it has no certificate")
	}
	material := &protobundle.VerificationMaterial{Content: &protobundle.VerificationMaterial_X509CertificateChain{
		X509CertificateChain: &protocommon.X509CertificateChain{Certificates: []*protocommon.X509Certificate{{RawBytes: certificate.Bytes}}},
	}}
	if text := layer.Annotations[logEntryAnnotation]; text != "" {
		entry, err := olderLogEntry(text)
		if err != nil {
			return nil, errors.New("its entry in the transparency log cannot be read")
		}
		material.TlogEntries = append(material.TlogEntries, entry)
	}
	if text := layer.Annotations[timestampAnnotation]; text != "" {
		var stamp struct{ SignedRFC3161Timestamp []byte }
		if json.Unmarshal([]byte(text), &stamp) != nil {
			return nil, errors.New("its timestamp cannot be read")
		}
		material.TimestampVerificationData = &protobundle.TimestampVerificationData{
			Rfc3161Timestamps: []*protocommon.RFC3161SignedTimestamp{{SignedTimestamp: stamp.SignedRFC3161Timestamp}},
		}
	}
	sum := sha256.Sum256(layer.Data)
	return bundle.NewBundle(&protobundle.Bundle{
		// Only this version takes a log's promise without a proof, which the older form does not carry.
		MediaType: "application/vnd.dev.sigstore.bundle+json;version=0.1", VerificationMaterial: material,
		Content: &protobundle.Bundle_MessageSignature{MessageSignature: &protocommon.MessageSignature{
			MessageDigest: &protocommon.HashOutput{Algorithm: protocommon.HashAlgorithm_SHA2_256, Digest: sum[:]}, Signature: signature,
		}},
	})
}

func olderLogEntry(text string) (*protorekor.TransparencyLogEntry, error) {
	var entry struct {
		SignedEntryTimestamp []byte
		Payload              struct {
			Body                     []byte
			IntegratedTime, LogIndex int64
			LogID                    string
		}
	}
	var body struct{ APIVersion, Kind string }
	if err := json.Unmarshal([]byte(text), &entry); err != nil {
		return nil, err
	}
	log, err := hex.DecodeString(entry.Payload.LogID)
	if err := errors.Join(err, json.Unmarshal(entry.Payload.Body, &body)); err != nil {
		return nil, err
	}
	return &protorekor.TransparencyLogEntry{
		LogIndex: entry.Payload.LogIndex, LogId: &protocommon.LogId{KeyId: log}, IntegratedTime: entry.Payload.IntegratedTime,
		KindVersion: &protorekor.KindVersion{Kind: body.Kind, Version: body.APIVersion}, CanonicalizedBody: entry.Payload.Body,
		InclusionPromise: &protorekor.InclusionPromise{SignedEntryTimestamp: entry.SignedEntryTimestamp},
	}, nil
}
