package source

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2"
	"oras.land/oras-go/v2/registry/remote"

	"github.com/tenderfleet/tender/pkg/api"
	"github.com/tenderfleet/tender/services/planner/internal/signature"
)

// The end-to-end tests have what cosign makes. These have what it would not.
func TestSignaturesThatAreForSomethingElse(t *testing.T) {
	s := serve(t, newRegistryHandler())
	repository := must(remote.NewRepository(s.host() + "/charts/app"))
	repository.PlainHTTP = true
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	public := pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: must(x509.MarshalPKIXPublicKey(key.Public()))})
	encode := base64.StdEncoding.EncodeToString
	sign := func(message string) string {
		return encode(must(ecdsa.SignASN1(rand.Reader, key, new(sha256.Sum256([]byte(message)))[:])))
	}
	attach := func(to, mediaType, text string, annotations map[string]string) ocispec.Descriptor {
		layer := must(oras.PushBytes(t.Context(), repository, mediaType, []byte(text)))
		layer.Annotations = annotations
		options := oras.PackManifestOptions{Layers: []ocispec.Descriptor{layer}}
		if to != "" {
			options.Subject = new(must(repository.Resolve(t.Context(), to)))
		}
		return must(oras.PackManifest(t.Context(), repository, oras.PackManifestVersion1_1, signature.BundleMediaType, options))
	}
	underTag := func(to, names string) {
		payload := fmt.Sprintf(`{"critical": {"type": "cosign container image signature", "image": {"docker-manifest-digest": %q}}}`, names)
		holder := attach("", signature.PayloadMediaType, payload, map[string]string{"dev.cosignproject.cosign/signature": sign(payload)})
		if err := repository.Tag(t.Context(), holder, strings.Replace(to, ":", "-", 1)+".sig"); err != nil {
			t.Fatal(err)
		}
	}
	bundle := func(to, names, predicate string) {
		const kind = "application/vnd.in-toto+json"
		statement := fmt.Sprintf(`{"predicateType": %q, "subject": [{"digest": {"sha256": %q}}]}`, predicate, strings.TrimPrefix(names, "sha256:"))
		attach(to, signature.BundleMediaType, fmt.Sprintf(`{"dsseEnvelope": {"payloadType": %q, "payload": %q, "signatures": [{"sig": %q}]}}`,
			kind, encode([]byte(statement)), sign(fmt.Sprintf("DSSEv1 %d %s %d %s", len(kind), kind, len(statement), statement))), nil)
	}
	digests := map[int]string{}
	for major := range 6 {
		version := fmt.Sprintf("%d.0.0", major)
		digests[major] = push(t, s, "charts/app", version, layer{chartMediaType, chartOf("app", version)})
	}
	const signs = "https://sigstore.dev/cosign/sign/v1"
	underTag(digests[0], digests[0])
	underTag(digests[1], digests[0])
	bundle(digests[2], digests[0], signs)
	bundle(digests[3], digests[3], "https://cosign.sigstore.dev/attestation/vuln/v1")
	attach(digests[4], signature.BundleMediaType, "{", nil)
	bundle(digests[4], digests[4], signs)
	must(oras.Tag(t.Context(), repository, digests[0], "9.0.0"))

	chart := func(name, version string, key []byte) Request {
		return Request{
			Chart:  &ChartRequest{RepositoryURL: "oci://" + s.host() + "/charts", Name: name, Version: version},
			Access: Access{PlainHTTP: true}, Trust: &signature.Trust{CosignKeys: [][]byte{key}},
		}
	}
	for version, failure := range map[string]string{
		"1.0.0": "is for another digest", "2.0.0": "is for another digest", "3.0.0": "attestation", "5.0.0": "it is not signed", "*": `has the version "0.0.0"`,
	} {
		wantFailure(t, chart("app", version, public), failure)
	}
	wantFailure(t, chart("app@"+digests[5], "0.0.0", public), "it is not signed")
	wantFailure(t, chart("app", "0.0.0", []byte(testPassword)), "not a public key")
	saved := []byte("\ufeff" + strings.ReplaceAll(string(public), "\n", "\r\n"))
	for _, version := range []string{"0.0.0", "4.x"} {
		req := chart("app", version, saved)
		got := fetch(t, NewFetcher(), req, "")
		if again := fetch(t, NewFetcher(), req.At(got.Revision), ""); again.Revision != got.Revision {
			t.Errorf("asked for %s again, got %s", got.Revision, again.Revision)
		}
	}

	artifact := with(ociAt("oci://"+s.host()+"/charts/app", api.OCIRef{Tag: "1.0.0"}), Access{PlainHTTP: true})
	artifact.OCI.Verify = &api.OCIVerification{}
	wantFailure(t, artifact, "both verify and its keys")
	artifact.Trust = &signature.Trust{CosignKeys: [][]byte{public}}
	wantFailure(t, artifact, "is for another digest")
	wantFiles(t, fetch(t, NewFetcher(), artifact.At("old@"+digests[0]), "").Data, "app/Chart.yaml", "apiVersion: v2\nname: app\nversion: 0.0.0\n")
	artifact.Trust = &signature.Trust{Root: []byte(testPassword)}
	wantFailure(t, artifact, "is not a trust root")
}
