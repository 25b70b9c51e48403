package kube

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// Defaults of [launch.PodSettings].
const (
	DefaultRunnerImage  = launch.LocalRegistry + "runner"
	DefaultStartTimeout = 5 * time.Minute
)

const (
	labelManagedBy         = "app.kubernetes.io/managed-by"
	managedByUs            = labelManagedBy + "=lighter"
	annotationStartTimeout = "lighter/start-timeout"
	engineContainer        = "engine"
	installContainer       = "install"
	// runnerUser is that of the runner's image, and connectorUser that of Airbyte's.
	runnerUser, connectorUser = 65532, 1000
	// finishedTTL leaves a runner that follows a Job the time to see how it ended.
	finishedTTL = 30
)

// StartTimeout returns how long a Job with these settings may have no running pod.
func StartTimeout(s launch.PodSettings) time.Duration {
	return cmp.Or(s.StartTimeout, DefaultStartTimeout)
}

// A manifest is a Job in the making.
type manifest struct {
	*batchv1.Job
	pod      *corev1.PodSpec
	settings launch.PodSettings
	problems protocol.Problems
	// identified names the containers that get the cloud identity of the pod's service account.
	identified []string
}

// dnsLabel keeps what Kubernetes allows in any name or label.
func dnsLabel(text string, most int) string {
	words := strings.FieldsFunc(strings.ToLower(text), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
	return strings.TrimSuffix(fmt.Sprintf("%.*s", most, strings.Join(words, "-")), "-")
}

func newManifest(title string, s launch.PodSettings, labels map[string]string) *manifest {
	all := map[string]string{labelManagedBy: "lighter"}
	maps.Copy(all, labels)
	all = launch.PodSettings{Labels: all}.Over(s).Labels
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Name: dnsLabel("lighter "+title, 45) + "-" + strings.ToLower(rand.Text()[:6]), Labels: all,
			Annotations: map[string]string{annotationStartTimeout: StartTimeout(s).String()},
		},
		Spec: batchv1.JobSpec{TTLSecondsAfterFinished: new(int32(finishedTTL))},
	}
	job.Spec.Template = corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: all, Annotations: s.Annotations},
		Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever, NodeSelector: s.NodeSelector,
			AutomountServiceAccountToken: new(false), EnableServiceLinks: new(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
				FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch),
			},
		},
	}
	m := &manifest{Job: job, pod: &job.Spec.Template.Spec, settings: s}
	m.pod.SecurityContext.FSGroup = m.fixedID(connectorUser)
	for _, name := range s.PullSecrets {
		m.pod.ImagePullSecrets = append(m.pod.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
	}
	for _, t := range s.Tolerations {
		m.pod.Tolerations = append(m.pod.Tolerations, corev1.Toleration{
			Key: t.Key, Operator: corev1.TolerationOperator(t.Operator), Value: t.Value, Effect: corev1.TaintEffect(t.Effect),
		})
	}
	return m
}

// volume returns a mount of the named volume, which it adds unless the pod has it.
func (m *manifest) volume(name string, source corev1.VolumeSource, at string, readOnly bool) corev1.VolumeMount {
	if !slices.ContainsFunc(m.pod.Volumes, func(v corev1.Volume) bool { return v.Name == name }) {
		m.pod.Volumes = append(m.pod.Volumes, corev1.Volume{Name: name, VolumeSource: source})
	}
	return corev1.VolumeMount{Name: name, MountPath: at, ReadOnly: readOnly}
}

func emptyDir(medium corev1.StorageMedium) corev1.VolumeSource {
	return corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{Medium: medium}}
}

func (m *manifest) link(connector, at string, readOnly bool) corev1.VolumeMount {
	return m.volume(connector+"-link", emptyDir(corev1.StorageMediumMemory), at, readOnly)
}

func (m *manifest) container(name string, ref launch.Ref, user *int64, args ...string) corev1.Container {
	c := corev1.Container{
		Name: name, Image: Image(m.settings, ref), ImagePullPolicy: corev1.PullIfNotPresent, Args: append([]string{PodCommand}, args...),
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			RunAsUser: user, RunAsGroup: user, AllowPrivilegeEscalation: new(false),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
	if strings.HasPrefix(c.Image, launch.LocalRegistry) {
		c.ImagePullPolicy = corev1.PullNever
	}
	return c
}

// runner returns a container of the runner's image that holds no connector.
func (m *manifest) runner(name, piece string) corev1.Container {
	c := m.container(name, launch.Ref{Kind: launch.Builtin}, m.fixedID(runnerUser), piece)
	c.SecurityContext.ReadOnlyRootFilesystem = new(true)
	c.Resources = m.resources(m.settings.Engine, "100m", "64Mi", "1Gi")
	return c
}

// addConnector adds a container whose agent can only read the link, unless a bridge is to listen there.
func (m *manifest) addConnector(name string, conn Connector, bridged bool) {
	p := conn.Placement
	user := m.fixedID(connectorUser)
	if p.User != 0 {
		user = &p.User
	}
	c := m.container(name, conn.Ref, user, PieceAgent, (StartTimeout(m.settings) + time.Minute).String())
	if conn.Memory > 0 {
		p.Resources = p.Over(launch.Resources{Limits: map[string]string{"memory": resource.NewQuantity(conn.Memory, resource.BinarySI).String()}})
	}
	c.Resources = m.resources(p.Over(m.settings.Connectors), "200m", "128Mi", "2Gi")
	c.VolumeMounts = []corev1.VolumeMount{m.link(name, LinkDir, !bridged), m.volume(name+"-files", emptyDir(corev1.StorageMediumMemory), FilesDir, false)}
	if conn.Ref.Kind != launch.Builtin {
		c.Command = []string{ProgramPath}
		c.VolumeMounts = append(c.VolumeMounts, m.volume("bin", emptyDir(""), binDir, true))
		install := m.runner(installContainer, PieceInstall)
		install.VolumeMounts = []corev1.VolumeMount{m.volume("bin", emptyDir(""), binDir, false)}
		m.pod.InitContainers = []corev1.Container{install}
	}
	for i, v := range p.Volumes {
		var source corev1.VolumeSource
		volume := fmt.Sprintf("%s-%d", name, i)
		switch {
		case v.Claim != "": // the kubelet hangs on two volumes of one claim
			source.PersistentVolumeClaim, volume = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: v.Claim}, fmt.Sprintf("claim-%.8x", sha256.Sum256([]byte(v.Claim)))
		case v.Secret != "":
			source.Secret = &corev1.SecretVolumeSource{SecretName: v.Secret}
		default:
			source.ConfigMap = &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: v.ConfigMap}}
		}
		c.VolumeMounts = append(c.VolumeMounts, m.volume(volume, source, path.Clean(v.Path), v.Claim == ""))
	}
	m.pod.Containers = append(m.pod.Containers, c)
	m.giveServiceAccount(name, conn)
}
