package sandbox

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"
)

// SigstoreIssuer is the identity provider that a Sigstore's certificates name. Nothing asks it.
const SigstoreIssuer = "https://login.example.org"

// Sigstore stands in for a private Fulcio and Rekor, as far as cosign needs them to sign. It believes any identity token.
type Sigstore struct {
	server *httptest.Server
	// One key signs both the certificates and the log.
	key       *ecdsa.PrivateKey
	publicKey []byte
	authority *x509.Certificate
}

// NewSigstore starts one with a new trust root.
func NewSigstore() (s *Sigstore, err error) {
	s = &Sigstore{}
	if s.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, err
	}
	if s.publicKey, err = x509.MarshalPKIXPublicKey(s.key.Public()); err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "sigstore"}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, s.key.Public(), s.key)
	if err != nil {
		return nil, err
	}
	if s.authority, err = x509.ParseCertificate(der); err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("POST /api/v1/signingCert", creating("application/pem-certificate-chain", s.certify))
	mux.Handle("POST /api/v1/log/entries", creating("application/json", s.log))
	s.server = httptest.NewServer(mux)
	return s, nil
}

// Close stops the server.
func (s *Sigstore) Close() { s.server.Close() }

// TrustedRoot is the text of trusted_root.json.
func (s *Sigstore) TrustedRoot() string {
	encode, id := base64.StdEncoding.EncodeToString, sha256.Sum256(s.publicKey)
	return fmt.Sprintf(`{"mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
		"certificateAuthorities": [{"uri": %[1]q, "certChain": {"certificates": [{"rawBytes": %[2]q}]}, "validFor": {"start": %[3]q}}],
		"tlogs": [{"baseUrl": %[1]q, "hashAlgorithm": "SHA2_256", "logId": {"keyId": %[4]q},
			"publicKey": {"rawBytes": %[5]q, "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": {"start": %[3]q}}}]}`,
		s.server.URL, encode(s.authority.Raw), s.authority.NotBefore.Format(time.RFC3339), encode(id[:]), encode(s.publicKey))
}

func identityToken(email string) string {
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"iss": %q, "sub": %q, "email": %[2]q, "email_verified": true}`, SigstoreIssuer, email)
	return encode([]byte(`{"alg": "RS256"}`)) + "." + encode(claims) + "." + encode([]byte("unchecked"))
}

func creating(mediaType string, create func(*http.Request) ([]byte, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		made, err := create(request)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", mediaType)
		w.WriteHeader(http.StatusCreated)
		_, _ = w.Write(made)
	})
}

func (s *Sigstore) certify(request *http.Request) ([]byte, error) {
	var asked struct{ PublicKey struct{ Content []byte } }
	var claims struct{ Email string }
	_, token, _ := strings.Cut(request.Header.Get("Authorization"), ".")
	token, _, _ = strings.Cut(token, ".")
	text, err := base64.RawURLEncoding.DecodeString(token)
	if err := errors.Join(err, json.Unmarshal(text, &claims), json.NewDecoder(request.Body).Decode(&asked)); err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(asked.PublicKey.Content); block != nil {
		asked.PublicKey.Content = block.Bytes
	}
	key, err := x509.ParsePKIXPublicKey(asked.PublicKey.Content)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		EmailAddresses: []string{claims.Email}, NotBefore: time.Now().Add(-time.Minute), NotAfter: time.Now().Add(10 * time.Minute),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning},
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 4, 1, 57264, 1, 1}, Value: []byte(SigstoreIssuer)}},
	}, s.authority, key, s.key)
	chain := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: leaf})
	return append(chain, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.authority.Raw})...), err
}

// members is a JSON object. It encodes with its keys in order, as Rekor's canonical form has them.
type members = map[string]any

// log answers as a log whose only entry is the new one.
func (s *Sigstore) log(request *http.Request) ([]byte, error) {
	body, err := loggedBody(request)
	if err != nil {
		return nil, err
	}
	id, root := sha256.Sum256(s.publicKey), sha256.Sum256(append([]byte{0}, body...))
	entry := members{"body": body, "integratedTime": time.Now().Unix(), "logID": hex.EncodeToString(id[:]), "logIndex": 0}
	promised, err := json.Marshal(entry)
	head := "sigstore - 1\n1\n" + base64.StdEncoding.EncodeToString(root[:]) + "\n"
	promise, errPromise := s.sign(promised)
	signature, errHead := s.sign([]byte(head))
	if err := errors.Join(err, errPromise, errHead); err != nil {
		return nil, err
	}
	checkpoint := head + "\n— sigstore " + base64.StdEncoding.EncodeToString(append(id[:4:4], signature...)) + "\n"
	entry["verification"] = members{"signedEntryTimestamp": promise, "inclusionProof": members{
		"checkpoint": checkpoint, "hashes": []string{}, "logIndex": 0, "rootHash": hex.EncodeToString(root[:]), "treeSize": 1,
	}}
	return json.Marshal(members{hex.EncodeToString(root[:]): entry})
}

func (s *Sigstore) sign(message []byte) ([]byte, error) {
	sum := sha256.Sum256(message)
	return ecdsa.SignASN1(rand.Reader, s.key, sum[:])
}

// loggedBody is what Rekor keeps of a proposed entry. Of an envelope that is only the hashes and the signature.
func loggedBody(request *http.Request) ([]byte, error) {
	var proposed members
	var dsse struct {
		Spec struct {
			ProposedContent struct {
				Envelope  string
				Verifiers []string
			}
		}
	}
	var envelope struct {
		Payload    []byte
		Signatures []struct{ Sig string }
	}
	var text json.RawMessage
	if err := errors.Join(json.NewDecoder(request.Body).Decode(&text), json.Unmarshal(text, &proposed), json.Unmarshal(text, &dsse)); err != nil {
		return nil, err
	}
	if content := dsse.Spec.ProposedContent; content.Envelope != "" {
		if err := json.Unmarshal([]byte(content.Envelope), &envelope); err != nil {
			return nil, err
		}
		hash := func(data []byte) members {
			return members{"algorithm": "sha256", "value": fmt.Sprintf("%x", sha256.Sum256(data))}
		}
		proposed["spec"] = members{
			"envelopeHash": hash([]byte(content.Envelope)), "payloadHash": hash(envelope.Payload),
			"signatures": []members{{"signature": envelope.Signatures[0].Sig, "verifier": content.Verifiers[0]}},
		}
	}
	return json.Marshal(proposed)
}
