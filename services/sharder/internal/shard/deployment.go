package shard

import (
	"cmp"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/tenderfleet/tender/pkg/api"
)

// Manager names the sharder in labels, events and managed fields.
const Manager = "tender-sharder"

const (
	labelManagedBy = "app.kubernetes.io/managed-by"
	labelShard     = "tender.dev/shard"
	// containerName is Sveltos's, so that patches written for it fit.
	containerName = "controller"
	secretFolder  = "/etc/tender/nats"
	// gracePeriod, in seconds, is longer than a worker's --shutdown-grace.
	gracePeriod = 45
)

// Workers is what the Deployments of all shards have in common.
type Workers struct {
	Namespace, Image string
	// NATS is a URL without credentials.
	NATS string
	// Secret, if set, names a Secret whose keys the workers get as variables, and as files.
	Secret string
}

// keyOf returns the shard of a Deployment that the sharder made. A copy of such a Deployment, under another name, is not the sharder's.
func keyOf(d *appsv1.Deployment) (key api.Shard, marked bool) {
	key = api.Shard(d.Annotations[api.AnnotationShardKey])
	return key, d.Labels[labelManagedBy] == Manager && d.Name == Name(key)
}

func selector(key api.Shard) map[string]string {
	return map[string]string{labelManagedBy: Manager, labelShard: slug(key)}
}

// mark adds what keyOf and the selector look for, also after a patch that replaced all the labels.
func mark(d *unstructured.Unstructured, key api.Shard) error {
	add := func(entries map[string]string, path ...string) error {
		all, _, _ := unstructured.NestedStringMap(d.Object, path...)
		if all == nil {
			all = map[string]string{}
		}
		maps.Copy(all, entries)
		return unstructured.SetNestedStringMap(d.Object, all, path...)
	}
	return cmp.Or(
		add(map[string]string{api.AnnotationShardKey: string(key)}, "metadata", "annotations"),
		add(selector(key), "metadata", "labels"),
		add(selector(key), "spec", "template", "metadata", "labels"),
	)
}

// deployment is a shard's Deployment before any patch.
func (w Workers) deployment(key api.Shard, replicas int32) (*unstructured.Unstructured, error) {
	labels := map[string]string{"app.kubernetes.io/name": "tender", "app.kubernetes.io/component": "deployer"}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: Name(key), Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas,
			Selector: &metav1.LabelSelector{MatchLabels: selector(key)},
			// The sharder must own rollingUpdate: as a default it would stay, and keep a patch from choosing Recreate.
			Strategy: appsv1.DeploymentStrategy{
				Type:          appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromString("25%")), MaxSurge: new(intstr.FromString("25%"))},
			},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: w.pod(key)},
		},
	})
	if err != nil {
		return nil, err
	}
	delete(content, "status")
	d := &unstructured.Unstructured{Object: content}
	return d, mark(d, key)
}

func (w Workers) pod(key api.Shard) corev1.PodSpec {
	pod := corev1.PodSpec{
		AutomountServiceAccountToken:  new(false),
		EnableServiceLinks:            new(false),
		TerminationGracePeriodSeconds: new(int64(gracePeriod)),
		SecurityContext: &corev1.PodSecurityContext{
			// The image names its user. OpenShift assigns another, and refuses a pod that names one.
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Volumes: []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
	}
	worker := w.container(key)
	if w.Secret != "" {
		pod.Volumes = append(pod.Volumes, corev1.Volume{Name: "nats", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: w.Secret}}})
		worker.VolumeMounts = append(worker.VolumeMounts, corev1.VolumeMount{Name: "nats", MountPath: secretFolder, ReadOnly: true})
		worker.EnvFrom = []corev1.EnvFromSource{{SecretRef: &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: w.Secret}}}}
	}
	pod.Containers = []corev1.Container{worker}
	return pod
}

func (w Workers) container(key api.Shard) corev1.Container {
	probe := func(path string, period, failures int32) *corev1.Probe {
		return &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromString("http")}},
			PeriodSeconds: period, FailureThreshold: failures, TimeoutSeconds: 5,
		}
	}
	return corev1.Container{
		Name:           containerName,
		Image:          w.Image,
		Args:           []string{"run", "deployer", keyFlag(key), "--http=0.0.0.0:8080"},
		Env:            []corev1.EnvVar{{Name: "TENDER_NATS", Value: w.NATS}},
		Ports:          []corev1.ContainerPort{{Name: "http", ContainerPort: 8080, Protocol: corev1.ProtocolTCP}},
		StartupProbe:   probe("/healthz", 2, 150),
		LivenessProbe:  probe("/healthz", 10, 6),
		ReadinessProbe: probe("/readyz", 5, 3),
		VolumeMounts:   []corev1.VolumeMount{{Name: "tmp", MountPath: "/tmp"}},
		Resources: corev1.ResourceRequirements{
			Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi")},
			Limits:   corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")},
		},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

// keyFlag doubles each $, or the kubelet would put a variable's value in place of $(NAME).
func keyFlag(key api.Shard) string {
	return "--shard-key=" + strings.ReplaceAll(string(key), "$", "$$")
}
