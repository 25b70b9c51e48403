package kube

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/lighterdata/lighter/protocol"
)

const raiseTimeout = "raise kubernetes.start_timeout"

// running leaves out a pod that is being deleted, whose phase never changes if its node is lost.
func running(pod corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil
}

func hasCondition(job *batchv1.Job, want batchv1.JobConditionType) bool {
	return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == want && c.Status == corev1.ConditionTrue })
}

// diagnose returns what is wrong with a container, or nil, and whether that may pass by itself.
func diagnose(pod *corev1.Pod, status corev1.ContainerStatus) (_ *protocol.Failure, mayPass bool) {
	all := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	i := slices.IndexFunc(all, func(c corev1.Container) bool { return c.Name == status.Name })
	if i < 0 || pod.DeletionTimestamp != nil {
		return nil, false
	}
	c := all[i]
	waiting, ended := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{}), cmp.Or(status.State.Terminated, &corev1.ContainerStateTerminated{})
	switch {
	case waiting.Reason == "ErrImageNeverPull":
		return protocol.Configf("the image %s is not on node %s, and is never pulled", c.Image, pod.Spec.NodeName).
			WithHint("push Lighter's images to your registry and set kubernetes.image_prefix or --image-prefix, or load them into every node"), false
	case waiting.Reason == "InvalidImageName":
		return protocol.Configf("%q is not an image name", c.Image).WithHint("write an image as REGISTRY/NAME:TAG in lower case"), false
	case waiting.Reason == "ErrImagePull" || waiting.Reason == "ImagePullBackOff":
		// The kubelet and the runtime each put the image's name in front of the reason.
		reason := strings.Split(waiting.Message, `": `)
		return protocol.Configf("the image %s cannot be pulled: %s", c.Image, reason[len(reason)-1]).
			WithHint("check its name and tag; for a private registry set kubernetes.pull_secrets or --pull-secret"), true
	case strings.HasSuffix(waiting.Reason, "Error"):
		return protocol.Configf("the %s container cannot be made: %s", c.Name, waiting.Message), true
	case ended.ExitCode == 0:
	case ended.Reason == "OOMKilled":
		setting := "the endpoint's memory or kubernetes.limits"
		if c.Name == engineContainer {
			setting = "kubernetes.engine.limits"
		}
		return protocol.Configf("the %s ran out of memory and was killed; its limit is %s", c.Name, c.Resources.Limits.Memory()).WithHint("raise %s", setting), false
	case ended.Reason == "StartError" || ended.ExitCode == ExitUnusable:
		message, hint := lastWords(ended)
		return protocol.Configf("the %s container cannot run: %s", c.Name, message).
			WithHint("%s", cmp.Or(hint, "see that the runner's image is of this version of Lighter, and that all images suit the node's architecture")), false
	}
	return nil, false
}

// HintSeparator separates an engine's termination message from its hint.
const HintSeparator = "\nhint: "

func lastWords(ended *corev1.ContainerStateTerminated) (message, hint string) {
	message, hint, _ = strings.Cut(ended.Message, HintSeparator)
	return strings.TrimSpace(message), hint
}

// failedBecause says why a pod ended without finishing its work, or returns "".
func failedBecause(pod *corev1.Pod) string {
	if pod.Status.Phase != corev1.PodFailed {
		return ""
	}
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch ended := status.State.Terminated; {
		case ended == nil || ended.ExitCode == 0:
		case status.Name == engineContainer && ended.ExitCode == ExitFailed:
			return ""
		case pod.Status.Message == "" && ended.ExitCode == ExitDisplaced:
			message, _ := lastWords(ended)
			return message
		case pod.Status.Message == "" && ended.ExitCode < 128:
			return fmt.Sprintf("the %s container exited with code %d: %.500s", status.Name, ended.ExitCode, ended.Message)
		}
	}
	return cmp.Or(pod.Status.Message, fmt.Sprintf("a container of pod %s was killed", pod.Name))
}

func unschedulable(pod *corev1.Pod) *protocol.Failure {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			message, _, _ := strings.Cut(c.Message, ". ") // the rest is about preemption
			return &protocol.Failure{
				Message: "the pod cannot be scheduled: " + message,
				Hint:    "lower its requests, or change its node selector or tolerations; if nodes take longer to be added, " + raiseTimeout,
			}
		}
	}
	return nil
}
