// Package cluster runs a connection as a Kubernetes Job. A [Dispatcher] writes an
// order into the Job's Secret and follows the job in the store; in each pod,
// [PodMain] reads the order and runs the engine that runs everywhere else.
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
	"github.com/lighterdata/lighter/runner/internal/notify"
	"github.com/lighterdata/lighter/runner/internal/state"
)

const (
	orderFile    = "order.json.gz"
	orderVersion = 2
)

// An order is all that a pod's engine is told.
type order struct {
	Version int `json:"version"`
	// Connection has no configs; the ends hold them as they were written.
	Connection engine.Connection     `json:"connection"`
	Ends       map[protocol.Role]end `json:"ends"`
	Options    orderOptions          `json:"options"`
	Part       engine.RemoteWorker           `json:"part"`
	Confined   bool                  `json:"confined"`
	// Notify and Link are used only if the dispatcher has gone by the job's end.
	Notify []notify.Target `json:"notify"`
	Link   string          `json:"link"`

	Store        string        `json:"store"`
	SecretKey    string        `json:"secret_key"`
	KeepJobs     int           `json:"keep_jobs"`
	Grace        time.Duration `json:"grace"`
	StartTimeout time.Duration `json:"start_timeout"`
}

type orderOptions struct {
	engine.Options
	// AdoptAll is in version 1, which had no patterns.
	AdoptAll bool `json:"Adopt,omitempty"`
}

type end struct {
	Config *config.Packed `json:"config"`
	// Image is as the cluster knows it, and Entrypoint as the dispatcher's copy has it, if there is one.
	Image      string   `json:"image"`
	Entrypoint []string `json:"entrypoint"`
	// Descriptor is the name of a Singer descriptor in the order's folder, or empty.
	Descriptor string `json:"descriptor"`
}

func (o order) encode() ([]byte, error) {
	o.Version = orderVersion
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	err := errors.Join(json.NewEncoder(w).Encode(o), w.Close())
	return buf.Bytes(), err
}

// decodeOrder refuses a field that it does not know, which may be one that keeps a column back.
func decodeOrder(r io.Reader) (*order, error) {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	dec, o := json.NewDecoder(unzipped), &order{}
	dec.DisallowUnknownFields()
	if err := dec.Decode(o); err != nil || o.Version < 1 || o.Version > orderVersion {
		return nil, protocol.Configf("the runner's image holds Lighter %s, which cannot read this Job", version.String()).
			WithHint("set kubernetes.runner_image or --runner-image to an image of the version that starts the Job")
	}
	if o.Options.AdoptAll {
		o.Options.Adopt = []string{state.All}
	}
	o.Connection.Source.Config, o.Connection.Dest.Config = o.Ends[protocol.RoleSource].Config.Unpack(), o.Ends[protocol.RoleDestination].Config.Unpack()
	return o, nil
}
