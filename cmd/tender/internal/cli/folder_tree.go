package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/tenderfleet/tender/internal/admission"
	"github.com/tenderfleet/tender/internal/catalog"
	"github.com/tenderfleet/tender/internal/content/archive"
	"github.com/tenderfleet/tender/internal/content/document"
	"github.com/tenderfleet/tender/internal/content/folder"
	"github.com/tenderfleet/tender/internal/content/kustomize"
	"github.com/tenderfleet/tender/internal/content/renderer"
	"github.com/tenderfleet/tender/internal/content/sops"
	"github.com/tenderfleet/tender/internal/limits"
	"github.com/tenderfleet/tender/internal/redact"
	"github.com/tenderfleet/tender/internal/wire"
	"github.com/tenderfleet/tender/pkg/api"
)

// isKustomizeTree is false for a file of Tender's documents that only has a kustomization's name.
func isKustomizeTree(dir string) bool {
	return slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		if err != nil || info.IsDir() {
			return false
		}
		_, data, _ := readFile(filepath.Join(dir, name), nil, limits.ChangeBytes) // The build reports a fault.
		docs, _ := document.Read(name, data)
		return len(docs) == 0 || !slices.Contains([]admission.Purpose{admission.ForTender, admission.ForEither}, admission.PurposeOf(docs[0].Content))
	})
}

func buildTree(ctx context.Context, files []archive.File, dir string) ([]*unstructured.Unstructured, error) {
	children := renderer.Renderer{Pool: renderer.NewPool(renderer.DefaultLimits())}
	return children.Kustomize(ctx, dir, files, dir, nil)
}

// buildInNamespace gives -n to the objects that name no namespace.
func (f *fileFlags) buildInNamespace(ctx context.Context, files []archive.File, dir string) ([]*unstructured.Unstructured, error) {
	built, err := buildTree(ctx, files, dir)
	for _, object := range built {
		if kind := api.Kind(object.GetKind()); object.GetNamespace() == "" && kind.Info().Author == api.ByUsers && kind.Namespaced() {
			object.SetNamespace(f.namespace.name())
		}
	}
	return built, err
}

// readTree builds a folder that has a kustomization. It opens only the files that the build names.
func (f *fileFlags) readTree(cmd *cobra.Command, dir string) (docs []document.Document, err error) {
	local, err := locateFolder(dir, string(filepath.Separator))
	if err != nil {
		return nil, err
	}
	files, err := local.treeFiles()
	if err != nil {
		return nil, err
	}
	keys := &treeKeys{decryption: &f.decryption, local: local, warnings: cmd.ErrOrStderr(), masks: map[string]sops.Plain{}}
	reader := folder.Reader{Build: f.buildInNamespace, Keys: folder.Keys{Decrypt: keys.openOrMask}}
	reading := reader.Read(cmd.Context(), files, local.path)
	if reading.Problems != nil {
		return nil, local.listProblems(reading.Problems)
	}
	// An object has a stand-in if it comes out otherwise with other stand-ins.
	other := reading
	if len(keys.masks) > 0 {
		reader.Keys.Decrypt = keys.otherMasks
		other = reader.Read(cmd.Context(), files, local.path)
	}
	for _, doc := range reading.Documents {
		origin, object := doc.Origin, doc.Object
		origin.File = local.onDisk(origin.File)
		if again := other.Find(doc.Key); again == nil || again.Digest != doc.Digest {
			secret, isSecret := object.(*corev1.Secret)
			if !isSecret {
				return nil, fmt.Errorf("%s: %s cannot be read without its key", origin, doc.Key)
			}
			object = maskedSecret(secret)
		}
		docs = append(docs, document.Document{Origin: origin, Content: catalog.AsMap(wire.Canonical(object))})
	}
	return docs, nil
}

func (l localFolder) listProblems(found []api.FileProblem) error {
	var problems admission.Problems
	for _, problem := range found {
		place := l.onDisk(cmp.Or(problem.File, l.path))
		if problem.Line > 0 {
			place += fmt.Sprint(", line ", problem.Line)
		}
		problems = append(problems, admission.Problem{Origin: document.Origin{File: place}, Message: problem.Message})
	}
	return listProblems(problems)
}

func (l localFolder) treeFiles() (files []archive.File, failure error) {
	root, err := os.OpenRoot(l.root)
	if err != nil {
		return nil, cannotRead(l.root, err)
	}
	defer root.Close()
	var quota archive.Quota
	known := map[string][]byte{}
	kustomize.Reads(l.path, nil, func(in kustomize.Input) ([]byte, bool) {
		if data, found := known[in.Path]; found {
			return data, true
		}
		// The build says what it lacks.
		info, err := fs.Stat(root.FS(), in.Path)
		if failure != nil || err != nil || !info.Mode().IsRegular() || l.ignores(in.Path) {
			return nil, false
		}
		var data []byte
		if err = quota.Add(info.Size()); err == nil {
			data, err = root.ReadFile(in.Path)
		}
		if err != nil {
			failure = cannotRead(l.onDisk(in.Path), err)
			return nil, false
		}
		known[in.Path], files = data, append(files, archive.File{Path: in.Path, Data: data})
		return data, true
	})
	return files, failure
}

// treeKeys opens the encrypted files of a Kustomize tree, by the rules for plain files.
type treeKeys struct {
	*decryption
	local    localFolder
	warnings io.Writer
	// masks has the stand-ins for each file that no key opens.
	masks map[string]sops.Plain
}

func (k *treeKeys) openOrMask(name string, data []byte) (plain, decoy []byte, err error) {
	plain, decoy, err = k.open(name, data)
	switch {
	case !errors.As(err, new(*sops.NoKeyError)):
		return plain, decoy, err
	case k.needsKey:
		return nil, nil, k.keys.explain(err)
	}
	missing := fmt.Errorf("%s %w", k.local.onDisk(name), err)
	masked, errMask := sops.Mask(name, data)
	switch unmaskable := errors.Is(errMask, document.ErrUnmaskable); {
	case unmaskable && k.maySkip:
		k.skip(missing, k.warnings)
	case unmaskable:
		return nil, nil, errors.Join(k.keys.explain(err), errMask)
	case errMask != nil:
		return nil, nil, errMask
	case k.withoutKey != "":
		fmt.Fprintln(k.warnings, "warning:", k.warning(missing, k.withoutKey))
	}
	k.masks[name] = masked
	return masked.Data, masked.Decoy, nil
}

// otherMasks gives the files that openOrMask has given, with other stand-ins.
func (k *treeKeys) otherMasks(name string, data []byte) (plain, decoy []byte, err error) {
	if masked, isMasked := k.masks[name]; isMasked {
		return masked.Decoy, masked.Data, nil
	}
	return k.open(name, data)
}

// maskedSecret keeps of a Secret's entries only the names, and marks it so that Tender never stores it.
func maskedSecret(secret *corev1.Secret) *corev1.Secret {
	masked := secret.DeepCopy()
	for name := range masked.Data {
		masked.Data[name] = []byte(redact.Hidden)
	}
	metav1.SetMetaDataAnnotation(&masked.ObjectMeta, api.AnnotationMasked, "true")
	return masked
}
