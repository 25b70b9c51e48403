// Package cluster runs a connection as a Kubernetes Job. A [Dispatcher] writes a
// job spec into the Job's Secret and follows the job in the store; in each pod,
// [PodMain] reads the job spec and runs the engine that runs everywhere else.
package cluster

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/lighterdata/lighter/internal/version"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/notify"
	"github.com/lighterdata/lighter/runner/internal/state"
)

const (
	specFile    = "order.json.gz"
	specVersion = 2
)

// A jobSpec is all that a pod's engine is told.
type jobSpec struct {
	Version int `json:"version"`
	// Connection has no configs; Endpoints has them as they were written.
	Connection engine.Connection              `json:"connection"`
	Endpoints  map[protocol.Role]endpointSpec `json:"ends"`
	Options    specOptions                    `json:"options"`
	Worker     engine.RemoteWorker            `json:"part"`
	Confined   bool                           `json:"confined"`
	// Notify and Link are used only if the dispatcher has gone by the job's end.
	Notify []notify.Target `json:"notify"`
	Link   string          `json:"link"`

	Store        string        `json:"store"`
	SecretKey    string        `json:"secret_key"`
	KeepJobs     int           `json:"keep_jobs"`
	Grace        time.Duration `json:"grace"`
	StartTimeout time.Duration `json:"start_timeout"`
}

type specOptions struct {
	engine.Options
	// AdoptAll is in version 1, which had no patterns.
	AdoptAll bool `json:"Adopt,omitempty"`
}

// An endpointSpec is what a pod needs to know of the source or the destination.
type endpointSpec struct {
	Config *config.Packed `json:"config"`
	// Program is what its container holds, which a Singer descriptor only names.
	Program launch.Ref `json:"program,omitzero"`
	// Image is as the cluster knows it, and Entrypoint as the dispatcher's copy has it, if there is one.
	Image      string   `json:"image"`
	Entrypoint []string `json:"entrypoint"`
	// Descriptor is the name of a Singer descriptor in the job spec's folder, or empty.
	Descriptor string `json:"descriptor"`
}

func (spec jobSpec) encode() ([]byte, error) {
	spec.Version = specVersion
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	err := errors.Join(json.NewEncoder(w).Encode(spec), w.Close())
	return buf.Bytes(), err
}

// decodeSpec refuses a field that it does not know, which may be one that keeps a column back.
func decodeSpec(r io.Reader) (*jobSpec, error) {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	dec, spec := json.NewDecoder(unzipped), &jobSpec{}
	dec.DisallowUnknownFields()
	if err := dec.Decode(spec); err != nil || spec.Version < 1 || spec.Version > specVersion {
		return nil, protocol.Configf("the runner's image holds Lighter %s, which cannot read this Job", version.String()).
			WithHint("set kubernetes.runner_image or --runner-image to an image of the version that starts the Job")
	}
	if spec.Options.AdoptAll {
		spec.Options.Adopt = []string{state.All}
	}
	spec.Connection.Source.Config = spec.Endpoints[protocol.RoleSource].Config.Unpack()
	spec.Connection.Dest.Config = spec.Endpoints[protocol.RoleDestination].Config.Unpack()
	return spec, nil
}
