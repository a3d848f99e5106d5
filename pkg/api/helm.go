package api

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HelmChart is one Helm release.
type HelmChart struct {
	RepositoryURL             string               `json:"repositoryURL"`
	RepositoryName            string               `json:"repositoryName,omitempty"`
	ChartName                 string               `json:"chartName,omitempty"`
	ChartVersion              string               `json:"chartVersion,omitempty"`
	ReleaseName               string               `json:"releaseName"`
	ReleaseNamespace          string               `json:"releaseNamespace"`
	Values                    string               `json:"values,omitempty"`
	ValuesFrom                []ValueFrom          `json:"valuesFrom,omitempty"`
	HelmChartAction           HelmChartAction      `json:"helmChartAction,omitempty"`
	Options                   HelmOptions          `json:"options,omitzero"`
	RegistryCredentialsConfig *RegistryCredentials `json:"registryCredentialsConfig,omitempty"`

	SignatureVerification  *SignatureVerification  `json:"signatureVerification,omitempty"`
	ProvenanceVerification *ProvenanceVerification `json:"provenanceVerification,omitempty"`
}

// HelmChartAction says whether a release is to exist.
type HelmChartAction string

// The actions. The default is Install.
const (
	HelmInstall   HelmChartAction = "Install"
	HelmUninstall HelmChartAction = "Uninstall"
)

// RegistryCredentials says how to reach a chart repository or registry.
type RegistryCredentials struct {
	Credentials           *corev1.SecretReference `json:"credentials,omitempty"`
	Key                   string                  `json:"key,omitempty"`
	CA                    *corev1.SecretReference `json:"ca,omitempty"`
	InsecureSkipTLSVerify bool                    `json:"insecureSkipTLSVerify,omitempty"`
	PlainHTTP             bool                    `json:"plainHTTP,omitempty"`
}

// HelmOptions mirror Helm's flags.
type HelmOptions struct {
	Wait                     bool                 `json:"wait,omitempty"`
	WaitForJobs              bool                 `json:"waitForJobs,omitempty"`
	Timeout                  *metav1.Duration     `json:"timeout,omitempty"`
	Atomic                   bool                 `json:"atomic,omitempty"`
	SkipCRDs                 bool                 `json:"skipCRDs,omitempty"`
	SkipSchemaValidation     bool                 `json:"skipSchemaValidation,omitempty"`
	DisableOpenAPIValidation bool                 `json:"disableOpenAPIValidation,omitempty"`
	DisableHooks             bool                 `json:"disableHooks,omitempty"`
	DependencyUpdate         bool                 `json:"dependencyUpdate,omitempty"`
	PassCredentialsAll       bool                 `json:"passCredentialsAll,omitempty"`
	Labels                   map[string]string    `json:"labels,omitempty"`
	Description              string               `json:"description,omitempty"`
	EnableClientCache        bool                 `json:"enableClientCache,omitempty"`
	RunTests                 bool                 `json:"runTests,omitempty"`
	PostRenderStrategy       PostRenderStrategy   `json:"postRenderStrategy,omitempty"`
	InstallOptions           HelmInstallOptions   `json:"installOptions,omitzero"`
	UpgradeOptions           HelmUpgradeOptions   `json:"upgradeOptions,omitzero"`
	UninstallOptions         HelmUninstallOptions `json:"uninstallOptions,omitzero"`
}

// PostRenderStrategy says whether patches reach a chart's hooks.
type PostRenderStrategy string

// The strategies. The default is combined.
const (
	PostRenderCombined PostRenderStrategy = "combined"
	PostRenderSeparate PostRenderStrategy = "separate"
	PostRenderNoHooks  PostRenderStrategy = "nohooks"
)

// HelmInstallOptions apply to a first install. CreateNamespace and Replace default to true.
type HelmInstallOptions struct {
	CreateNamespace                 *bool   `json:"createNamespace,omitempty"`
	Replace                         *bool   `json:"replace,omitempty"`
	RecoverAfterConsecutiveFailures *uint32 `json:"recoverAfterConsecutiveFailures,omitempty"`
	TakeOwnership                   bool    `json:"takeOwnership,omitempty"`
	DisableHooks                    bool    `json:"disableHooks,omitempty"`
}

// HelmUpgradeOptions apply to an upgrade. MaxHistory defaults to 2.
type HelmUpgradeOptions struct {
	Force                bool   `json:"force,omitempty"`
	ResetValues          bool   `json:"resetValues,omitempty"`
	ReuseValues          bool   `json:"reuseValues,omitempty"`
	ResetThenReuseValues bool   `json:"resetThenReuseValues,omitempty"`
	Recreate             bool   `json:"recreate,omitempty"`
	MaxHistory           *int32 `json:"maxHistory,omitempty"`
	CleanupOnFail        bool   `json:"cleanupOnFail,omitempty"`
	SubNotes             bool   `json:"subNotes,omitempty"`
	UpgradeCRDs          bool   `json:"upgradeCRDs,omitempty"`
	TakeOwnership        bool   `json:"takeOwnership,omitempty"`
	DisableHooks         bool   `json:"disableHooks,omitempty"`
}

// HelmUninstallOptions apply to an uninstall.
type HelmUninstallOptions struct {
	KeepHistory bool `json:"keepHistory,omitempty"`
	// DeletionPropagation is background (the default), foreground or orphan.
	DeletionPropagation string `json:"deletionPropagation,omitempty"`
	DisableHooks        bool   `json:"disableHooks,omitempty"`
}
