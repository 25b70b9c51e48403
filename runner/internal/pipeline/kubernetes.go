package pipeline

import (
	"slices"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

func resources(v *config.Value) launch.Resources {
	return launch.Resources{Requests: textMap(v.Get("requests")), Limits: textMap(v.Get("limits"))}
}

// podSettings reads the kubernetes key of the file or of a connection.
func podSettings(v *config.Value) launch.PodSettings {
	s := launch.PodSettings{
		RunnerImage: text(v.Get("runner_image")), ImagePrefix: text(v.Get("image_prefix")), PullSecrets: texts(v.Get("pull_secrets")),
		NodeSelector: textMap(v.Get("node_selector")), Labels: textMap(v.Get("labels")), Annotations: textMap(v.Get("annotations")),
		Engine: resources(v.Get("engine")), Connectors: resources(v), StartTimeout: duration(v.Get("start_timeout")),
		ServiceAccount: text(v.Get("service_account")), UserIDs: launch.UserIDs(text(v.Get("user_ids"))),
	}
	for _, t := range items(v.Get("tolerations")) {
		s.Tolerations = append(s.Tolerations, launch.Toleration{
			Key: text(t.Get("key")), Operator: text(t.Get("operator")), Value: text(t.Get("value")), Effect: text(t.Get("effect")),
		})
	}
	return s
}

// placement reads the kubernetes key of an endpoint.
func (l *loader) placement(v *config.Value) launch.Placement {
	p := launch.Placement{Resources: resources(v), Entrypoint: texts(v.Get("entrypoint")), ServiceAccount: text(v.Get("service_account"))}
	p.User, _ = v.Get("user").Int()
	for _, item := range items(v.Get("volumes")) {
		volume := launch.Volume{Path: text(item.Get("path")), Claim: text(item.Get("claim")), Secret: text(item.Get("secret")), ConfigMap: text(item.Get("config_map"))}
		if len(slices.DeleteFunc([]string{volume.Claim, volume.Secret, volume.ConfigMap}, func(name string) bool { return name == "" })) != 1 {
			l.add(item.Pos, protocol.Configf("a volume has exactly one of claim, secret and config_map"))
		}
		p.Volumes = append(p.Volumes, volume)
	}
	return p
}
