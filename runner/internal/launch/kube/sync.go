package kube

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// The exit codes of the engine's container, besides 0. After any other, its pod is replaced.
const (
	// ExitFailed says that its worker failed, and that the store knows.
	ExitFailed = 1
	// ExitUnusable says that it could not work at all. Its termination message says why.
	ExitUnusable = 78
	// ExitDisplaced asks for another pod.
	ExitDisplaced = 75
)

// EnvWorker holds the index of the worker that an engine is.
const EnvWorker = "JOB_COMPLETION_INDEX"

// A Sync describes the Job of one run.
type Sync struct {
	Connection   string
	Job          int64
	Settings     launch.PodSettings
	Source, Dest Connector
	Pods         int
	// Restarts is how often each pod may be replaced. Evictions do not count.
	Restarts int
	// Grace is how long a connector has to stop.
	Grace time.Duration
	// SpecFiles holds the files of [SpecDir], by name.
	SpecFiles map[string][]byte
}

// StartSync creates the Job, and the Secret that it owns.
func (c *Cluster) StartSync(ctx context.Context, s Sync) (*Job, error) {
	size := 0
	for _, data := range s.SpecFiles {
		size += len(data)
	}
	if size > corev1.MaxSecretSize {
		return nil, protocol.Configf("the connection and its configs take %d bytes compressed, and a Secret holds 1 MiB", size).
			WithHint("put large files into one of the endpoint's kubernetes.volumes")
	}
	s.Settings = c.withUserIDs(ctx, s.Settings)
	job, err := c.create(ctx, s.manifest())
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name: job.Name, Labels: job.made.Labels,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.made.UID}},
		},
		Immutable: new(true), Data: s.SpecFiles,
	}
	if err := c.request(http.MethodPost, "secrets").Body(secret).Do(ctx).Error(); err != nil {
		_ = job.Delete(ctx, false) // else a sweep takes it
		return nil, c.explain("create a Secret", err)
	}
	return job, nil
}

func (s *Sync) manifest() *manifest {
	m := newManifest(fmt.Sprint(dnsLabel(s.Connection, 28), " ", s.Job), s.Settings, map[string]string{
		"lighter/connection": dnsLabel(s.Connection, 63), "lighter/job": fmt.Sprint(s.Job),
	})
	spec := &m.Spec
	spec.CompletionMode, spec.Completions, spec.Parallelism = new(batchv1.IndexedCompletion), new(int32(s.Pods)), new(int32(s.Pods))
	spec.BackoffLimitPerIndex = new(int32(s.Restarts))
	spec.PodFailurePolicy = &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{
		{Action: batchv1.PodFailurePolicyActionFailIndex, OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{
			ContainerName: new(engineContainer), Operator: batchv1.PodFailurePolicyOnExitCodesOpIn, Values: []int32{ExitFailed, ExitUnusable},
		}},
		{Action: batchv1.PodFailurePolicyActionIgnore, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{
			{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue},
		}},
	}}
	// The destination gets one grace period to commit, and one to stop.
	m.pod.TerminationGracePeriodSeconds = new(int64(2*s.Grace/time.Second + 10))

	engine := m.runner(engineContainer, PieceEngine)
	// Only the engine mounts these Secrets, and a cluster that assigns its user may give it no group.
	readable := new(int32(0o444))
	engine.VolumeMounts = []corev1.VolumeMount{
		m.volume("order", corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: m.Name, DefaultMode: readable}}, SpecDir, true),
	}
	for i, name := range s.Settings.PullSecrets {
		source := corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{
			SecretName: name, DefaultMode: readable, Optional: new(true), Items: []corev1.KeyToPath{{Key: corev1.DockerConfigJsonKey, Path: "config.json"}},
		}}
		engine.VolumeMounts = append(engine.VolumeMounts, m.volume(fmt.Sprint("pull-secret-", i), source, path.Join(PullSecretsDir, fmt.Sprint(i)), true))
	}
	source, dest := string(protocol.RoleSource), string(protocol.RoleDestination)
	engine.VolumeMounts = append(engine.VolumeMounts, m.link(source, path.Join(LinkDir, source), false), m.link(dest, path.Join(LinkDir, dest), false))
	m.pod.Containers = []corev1.Container{engine}
	m.addConnector(source, s.Source, false)
	m.addConnector(dest, s.Dest, false)
	return m
}

// EngineLog returns the last lines that the engine of the Job's newest pod printed.
func (j *Job) EngineLog(ctx context.Context, lines int) ([]byte, error) {
	if len(j.pods) == 0 {
		return nil, nil
	}
	text, err := j.cluster.request(http.MethodGet, "pods").Name(j.pods[len(j.pods)-1].Name).SubResource("log").
		Param("container", engineContainer).Param("tailLines", fmt.Sprint(lines)).DoRaw(ctx)
	return text, j.cluster.explain("read a pod's log", err)
}
