package kube

import (
	"cmp"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// A Connector is one connector's container.
type Connector struct {
	// Ref is an image or a builtin.
	Ref launch.Ref
	// Memory is the limit in bytes, unless Placement has one.
	Memory    int64
	Placement launch.Placement
	// Confined says that it was set up through a server, and so is lent no service account.
	Confined bool
}

// CheckRef refuses a kind of connector that no pod can run.
func CheckRef(ref launch.Ref) error {
	if ref.Kind == launch.Exec {
		return protocol.Configf("%s is a program on this machine, which a pod does not have", ref).
			WithHint("put it in an image; docs/building-images.md says how")
	}
	return nil
}

// CheckCommand refuses what a pod cannot give a connector.
func CheckCommand(cmd launch.Command) error {
	if cmd.Loopback {
		return protocol.Configf("the config of %s names localhost, which on Kubernetes is its own pod", cmd.Ref.Name()).
			WithHint("write the name or address at which pods reach that server")
	}
	for _, m := range cmd.Mounts {
		if !cmd.Placement.Holds(m.Target) {
			return protocol.Configf("a pod cannot mount %s", m.Source).WithHint("add a volume at %s to the endpoint's kubernetes.volumes", m.Target)
		}
	}
	return CheckRef(cmd.Ref)
}

// Image returns the name under which the cluster finds a connector's image.
func Image(s launch.PodSettings, ref launch.Ref) string {
	image := ref.Target
	if ref.Kind == launch.Builtin {
		image = cmp.Or(s.RunnerImage, DefaultRunnerImage)
	}
	if name, ours := strings.CutPrefix(image, launch.LocalRegistry); ours && s.ImagePrefix != "" {
		return strings.TrimSuffix(s.ImagePrefix, "/") + "/" + name
	}
	return image
}
