package kube

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// resources adds defaults to what the user set, and bends a default that would conflict with that.
func (m *manifest) resources(set launch.Resources, cpu, memory, memoryLimit string) corev1.ResourceRequirements {
	r := corev1.ResourceRequirements{Requests: m.quantities(set.Requests), Limits: m.quantities(set.Limits)}
	if _, has := r.Limits[corev1.ResourceMemory]; !has {
		r.Limits[corev1.ResourceMemory] = slices.MaxFunc([]resource.Quantity{resource.MustParse(memoryLimit), *r.Requests.Memory()}, compare)
	}
	for name, text := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		if _, has := r.Requests[name]; has {
			continue
		}
		r.Requests[name] = resource.MustParse(text)
		if limit, has := r.Limits[name]; has && compare(limit, r.Requests[name]) < 0 {
			r.Requests[name] = limit
		}
	}
	return r
}

func compare(a, b resource.Quantity) int { return a.Cmp(b) }

func (m *manifest) quantities(texts map[string]string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, text := range texts {
		q, err := resource.ParseQuantity(text)
		list[corev1.ResourceName(name)] = q
		if err != nil {
			m.problems.Add("", protocol.Configf("%s: %q is not a quantity", name, text).WithHint("write it as Kubernetes does, such as 500m or 2Gi"))
		}
	}
	return list
}
