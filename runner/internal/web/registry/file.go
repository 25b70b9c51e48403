package registry

import (
	"context"
	"fmt"
	"os"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/connector"
	"github.com/lighterdata/lighter/runner/internal/engine"
	"github.com/lighterdata/lighter/runner/internal/launch"
	"github.com/lighterdata/lighter/runner/internal/pipeline"
)

// A pipelineFile is the file's last content that was free of mistakes.
type pipelineFile struct {
	pipeline.Pipeline
	problem *engine.Problem
	// loaded and seen are the file's stamps when it was last read and last looked at.
	loaded, seen string
}

func (r *Registry) fileStamp() string {
	info, err := os.Stat(r.File)
	if err != nil {
		return "missing"
	}
	return fmt.Sprint(info.Size(), info.ModTime().UnixNano())
}

func (r *Registry) loadFile(ctx context.Context) error {
	stamp, runtime := r.fileStamp(), r.newEngine(false).Runtime()
	p, err := pipeline.Load(r.File, pipeline.LoadOptions{
		Env: os.LookupEnv, Tolerant: true,
		Check: func(role protocol.Role, e *connector.Endpoint) error {
			if e.Ref.Kind != launch.Builtin { // a pull must not hold the server up; the run checks it
				return nil
			}
			return runtime.CheckConfig(ctx, role, e)
		},
	})
	r.mu.Lock()
	defer r.mu.Unlock()
	r.file.loaded, r.view = stamp, nil
	if err != nil {
		r.file.problem = r.Describe(err)
		return err
	}
	r.file.Pipeline, r.file.problem = *p, nil
	for _, c := range p.Connections {
		if c.Problem != nil {
			zerolog.Ctx(ctx).Warn().Msgf("connection %s cannot run: %v", c.Name, c.Problem)
		}
	}
	if r.Loaded != nil {
		r.Loaded(p)
	}
	return nil
}

// watchFile reads a changed file once it has stopped changing, since the first
// half of one may be valid and lack the line that keeps a column back.
func (r *Registry) watchFile(ctx context.Context) {
	if r.File == "" {
		return
	}
	stamp := r.fileStamp()
	settled := stamp == r.file.seen
	if r.file.seen = stamp; !settled || stamp == r.file.loaded {
		return
	}
	if err := r.loadFile(ctx); err != nil {
		zerolog.Ctx(ctx).Warn().Msgf("%s has mistakes, so its earlier content stays in use: %v", r.File, err)
	} else {
		zerolog.Ctx(ctx).Info().Msgf("reloaded %s", r.File)
	}
}
