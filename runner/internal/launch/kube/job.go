package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rs/zerolog"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/lighterdata/lighter/protocol"
)

const (
	// A Job is looked at briskly while it is young, and less often from then on.
	youth, briskly, calmly = 10 * time.Second, 200 * time.Millisecond, 3 * time.Second
	// pullPatience lets the kubelet try a pull a second time.
	pullPatience = 20 * time.Second
	// deletePatience is added to the pods' grace period.
	deletePatience = 30 * time.Second
)

// A Job is one that this process has created. It is for one goroutine at a time.
type Job struct {
	Name    string
	cluster *Cluster
	made    *batchv1.Job
	timeout time.Duration
	// pods are as last seen, oldest first.
	pods []corev1.Pod
	// These are by this machine's clock, which the cluster's need not match.
	created, looked, ran time.Time
	failing              map[string]time.Time
	told                 map[string]bool
}

func (c *Cluster) create(ctx context.Context, m *manifest) (*Job, error) {
	if err := m.problems.Err(); err != nil {
		return nil, err
	}
	if err := c.checkServiceAccount(ctx, m.pod.ServiceAccountName); err != nil {
		return nil, err
	}
	made := &batchv1.Job{}
	if err := c.request(http.MethodPost, "jobs").Body(m.Job).Do(ctx).Into(made); err != nil {
		return nil, c.explain("create a Job", err)
	}
	now := time.Now()
	return &Job{
		Name: made.Name, cluster: c, made: made, timeout: StartTimeout(m.settings),
		created: now, ran: now, failing: map[string]time.Time{}, told: map[string]bool{},
	}, nil
}

func (c *Cluster) listPods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := c.request(http.MethodGet, "pods").Param("labelSelector", selector).Do(ctx).Into(&list)
	slices.SortStableFunc(list.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	return list.Items, err
}

func (j *Job) selector() string { return batchv1.ControllerUidLabel + "=" + string(j.made.UID) }

// ErrFinished says that all of a Job's pods have ended.
var ErrFinished = errors.New("its Kubernetes Job has ended")

// Check says why no more will come of the Job, once that is so, and logs what
// holds it up. It may be called as often as is convenient.
func (j *Job) Check(ctx context.Context) (err error) {
	if since := time.Since(j.looked); since < briskly || since < calmly && time.Since(j.created) > youth {
		return nil
	}
	j.looked = time.Now()
	var job batchv1.Job
	if err = j.cluster.request(http.MethodGet, "jobs").Name(j.Name).Do(ctx).Into(&job); apierrors.IsNotFound(err) || job.DeletionTimestamp != nil {
		return &protocol.Failure{Kind: protocol.SystemError, Message: fmt.Sprintf("its Kubernetes Job, %s, was deleted", j.Name)}
	}
	var pods []corev1.Pod
	if err == nil {
		pods, err = j.cluster.listPods(ctx, j.selector())
	}
	if apierrors.IsForbidden(err) || err != nil && !slices.ContainsFunc(j.pods, running) && time.Since(j.ran) > j.timeout {
		return j.cluster.explain("follow a Job", err)
	} else if err != nil { // pods go on without the API server
		j.tell(ctx, "the cluster does not answer: "+err.Error())
		return nil
	}
	j.pods = pods
	var lastEnd string
	for i := range j.pods {
		if err := j.checkPod(&j.pods[i]); err != nil {
			return err
		}
		if end := failedBecause(&j.pods[i]); end != "" {
			lastEnd = end
			j.tell(ctx, fmt.Sprintf("pod %s ended early: %s", j.pods[i].Name, end))
		}
	}
	switch {
	case hasCondition(&job, batchv1.JobFailed):
		return &protocol.Failure{
			Kind: protocol.TransientError, Message: cmp.Or(lastEnd, "its pods were deleted or lost"), Err: ErrFinished,
			Hint: `confirmed state was kept; "retries" is also how often a pod is replaced`,
		}
	case hasCondition(&job, batchv1.JobComplete):
		return ErrFinished
	case slices.ContainsFunc(j.pods, running):
		j.ran = time.Now()
		return nil
	}
	return j.checkWait(ctx)
}

func (j *Job) tell(ctx context.Context, text string) {
	const most = 100
	if !j.told[text] && len(j.told) < most && ctx.Err() == nil {
		j.told[text] = true
		zerolog.Ctx(ctx).Warn().Msg(text)
	}
}

// checkPod finds what no waiting and no other pod would put right.
func (j *Job) checkPod(pod *corev1.Pod) error {
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		f, mayPass := diagnose(pod, status)
		key := pod.Name + "/" + status.Name
		switch {
		case f == nil:
			delete(j.failing, key)
		case j.failing[key].IsZero() && mayPass:
			j.failing[key] = time.Now()
		case !mayPass || time.Since(j.failing[key]) > min(pullPatience, j.timeout):
			return f
		}
	}
	return nil
}

// checkWait is for a Job that has no running pod.
func (j *Job) checkWait(ctx context.Context) error {
	waited := time.Since(j.ran)
	if waited < min(calmly, j.timeout) {
		return nil
	}
	f := j.obstacle(ctx)
	if waited > j.timeout {
		f = cmp.Or(f, &protocol.Failure{Message: "Kubernetes gives no reason", Hint: "if an image takes that long to pull, " + raiseTimeout})
		f.Kind, f.Message = protocol.TransientError, fmt.Sprintf("no pod has started in %s: %s", j.timeout, f.Message)
		return f
	}
	if f != nil {
		j.tell(ctx, "waiting: "+f.Message)
	}
	return nil
}

// obstacle returns what keeps a pod from starting, or nil if nothing is known to.
func (j *Job) obstacle(ctx context.Context) *protocol.Failure {
	subject := j.made.UID
	for i, pod := range j.pods {
		if pod.Status.Phase == corev1.PodRunning { // and being deleted
			return &protocol.Failure{
				Message: fmt.Sprintf("pod %s has yet to end on node %s", pod.Name, pod.Spec.NodeName),
				Hint:    "if that node is lost, delete it, so that Kubernetes gives its pods up",
			}
		} else if pod.Status.Phase != corev1.PodPending {
			continue
		}
		if f := unschedulable(&j.pods[i]); f != nil {
			return f
		}
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if f, _ := diagnose(&j.pods[i], status); f != nil {
				return f
			}
		}
		subject = pod.UID
	}
	var events corev1.EventList
	_ = j.cluster.request(http.MethodGet, "events").Param("fieldSelector", "type=Warning,involvedObject.uid="+string(subject)).Do(ctx).Into(&events)
	// Other warnings hold nothing up.
	events.Items = slices.DeleteFunc(events.Items, func(e corev1.Event) bool { return !strings.HasPrefix(e.Reason, "Failed") || e.Reason == "Failed" })
	if len(events.Items) == 0 {
		return nil
	}
	last := slices.MaxFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	message := regexp.MustCompile(j.Name+`[-a-z0-9]*`).ReplaceAllLiteralString(last.Message, j.Name) // each try has another pod's name
	return &protocol.Failure{Message: message, Hint: "put that right in the namespace, or in the kubernetes settings of the pipeline file"}
}

// Delete removes the Job, its pods and its Secret. With wait, it returns once the pods have gone.
func (j *Job) Delete(ctx context.Context, wait bool) error {
	if err := j.cluster.deleteJob(ctx, j.Name); err != nil || !wait {
		return err
	}
	patience := time.Duration(*j.made.Spec.Template.Spec.TerminationGracePeriodSeconds)*time.Second + deletePatience
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(briskly) {
		if pods, err := j.cluster.listPods(ctx, j.selector()); err != nil || len(pods) == 0 {
			return j.cluster.explain("list pods", err)
		}
	}
	return fmt.Errorf("the pods of Job %s have not gone in %s", j.Name, patience)
}

func (c *Cluster) deleteJob(ctx context.Context, name string) error {
	err := c.request(http.MethodDelete, "jobs").Name(name).Body(&metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}).Do(ctx).Error()
	if apierrors.IsNotFound(err) {
		return nil
	}
	return c.explain("delete Job "+name, err)
}
