package launch

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// A Placement holds the settings of a connector's container on Kubernetes.
type Placement struct {
	Resources
	// Entrypoint, if set, takes the place of the image's.
	Entrypoint []string `json:"entrypoint,omitempty"`
	// User is the uid to run as; 0 is the launcher's default.
	User    int64    `json:"user,omitempty"`
	Volumes []Volume `json:"volumes,omitempty"`
	// ServiceAccount, if set, takes the place of [PodSettings.ServiceAccount] for this connector.
	ServiceAccount string `json:"service_account,omitempty"`
}

// Resources are quantities by the name of a resource, as Kubernetes writes both.
type Resources struct {
	Requests map[string]string `json:"requests,omitempty"`
	Limits   map[string]string `json:"limits,omitempty"`
}

// A Volume shows one of a claim, a Secret and a ConfigMap at a path.
type Volume struct {
	Path      string `json:"path"`
	Claim     string `json:"claim,omitempty"`
	Secret    string `json:"secret,omitempty"`
	ConfigMap string `json:"config_map,omitempty"`
}

// Holds reports whether path is in one of the volumes.
func (p *Placement) Holds(path string) bool {
	return slices.ContainsFunc(p.Volumes, func(v Volume) bool {
		_, inside := Within(v.Path, path)
		return inside
	})
}

// PodSettings are those of whole pods. A zero field is the launcher's default.
type PodSettings struct {
	// RunnerImage runs the engine and builtins.
	RunnerImage string
	// ImagePrefix takes the place of [LocalRegistry].
	ImagePrefix                       string
	PullSecrets                       []string
	NodeSelector, Labels, Annotations map[string]string
	Tolerations                       []Toleration
	// Engine is for the engine's container, and Connectors for each connector's.
	Engine, Connectors Resources
	// StartTimeout is how long a Job may have no running pod.
	StartTimeout time.Duration
	// ServiceAccount is the one whose cloud identity connectors get.
	ServiceAccount string
	UserIDs        UserIDs
}

// UserIDs says who chooses the ids of a pod's users and groups. If it is empty, the kind of cluster decides.
type UserIDs string

// The choices of [UserIDs].
const (
	FixedUserIDs    UserIDs = "fixed"
	AssignedUserIDs UserIDs = "assigned"
)

// A Toleration is as in Kubernetes.
type Toleration struct{ Key, Operator, Value, Effect string }

// Over returns s with what it leaves unset taken from base.
func (s PodSettings) Over(base PodSettings) PodSettings {
	s.RunnerImage, s.ImagePrefix = cmp.Or(s.RunnerImage, base.RunnerImage), cmp.Or(s.ImagePrefix, base.ImagePrefix)
	s.StartTimeout = cmp.Or(s.StartTimeout, base.StartTimeout)
	s.ServiceAccount = cmp.Or(s.ServiceAccount, base.ServiceAccount)
	s.UserIDs = cmp.Or(s.UserIDs, base.UserIDs)
	s.PullSecrets, s.Tolerations = slices.Concat(s.PullSecrets, base.PullSecrets), slices.Concat(s.Tolerations, base.Tolerations)
	s.NodeSelector, s.Labels, s.Annotations = over(s.NodeSelector, base.NodeSelector), over(s.Labels, base.Labels), over(s.Annotations, base.Annotations)
	s.Engine, s.Connectors = s.Engine.Over(base.Engine), s.Connectors.Over(base.Connectors)
	return s
}

// Over returns r with what it leaves unset taken from base.
func (r Resources) Over(base Resources) Resources {
	return Resources{over(r.Requests, base.Requests), over(r.Limits, base.Limits)}
}

func over(top, base map[string]string) map[string]string {
	if len(base) == 0 {
		return top
	}
	merged := maps.Clone(base)
	maps.Copy(merged, top)
	return merged
}
