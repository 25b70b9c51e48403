package registry

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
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

// A storedFile is the last content of a pipeline file that was free of mistakes, for a server that starts while it has some.
type storedFile struct {
	Content []byte `json:"content"`
}

// openFile loads the file, or else the content that an earlier server last took from it.
func (r *Registry) openFile(ctx context.Context) error {
	mistakes := r.loadFile(ctx)
	if _, err := os.Stat(r.File); mistakes == nil || err != nil {
		return mistakes
	}
	content := r.lastGoodContent(ctx)
	if content == nil {
		return mistakes
	}
	p, err := r.parseFile(ctx, content)
	if err != nil {
		return mistakes
	}
	zerolog.Ctx(ctx).Warn().Msgf(earlierContent, r.File, mistakes)
	r.useFile(ctx, p, r.Describe(mistakes))
	return nil
}

const earlierContent = "%s has mistakes, so its earlier content stays in use: %v"

func (r *Registry) loadFile(ctx context.Context) error {
	r.file.loaded = r.fileStamp()
	content, err := config.Read(r.File)
	var p *pipeline.Pipeline
	if err == nil {
		p, err = r.parseFile(ctx, content)
	}
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.file.problem, r.view = r.Describe(err), nil
		return err
	}
	r.keepContent(ctx, content)
	r.useFile(ctx, p, nil)
	return nil
}

func (r *Registry) parseFile(ctx context.Context, content []byte) (*pipeline.Pipeline, error) {
	root, err := config.ParsePartial(r.File, content, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	runtime := r.newEngine(false).Runtime()
	return pipeline.FromValue(root, filepath.Dir(r.File), pipeline.LoadOptions{
		Env: os.LookupEnv, Tolerant: true,
		Check: func(role protocol.Role, e *connector.Endpoint) error {
			if e.Ref.Kind != launch.Builtin { // a pull must not hold the server up; the run checks it
				return nil
			}
			return runtime.CheckConfig(ctx, role, e)
		},
	})
}

func (r *Registry) useFile(ctx context.Context, p *pipeline.Pipeline, problem *engine.Problem) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.file.Pipeline, r.file.problem, r.view = *p, problem, nil
	for _, c := range p.Connections {
		if c.Problem != nil {
			zerolog.Ctx(ctx).Warn().Msgf("connection %s cannot run: %v", c.Name, c.Problem)
		}
	}
	if r.Loaded != nil {
		r.Loaded(p)
	}
}

// fileKey names the file's document. Servers on one store may have different files.
func (r *Registry) fileKey() string {
	path, _ := filepath.Abs(r.File) // it fails only without a working directory
	return path
}

// lastGoodContent returns nil if the store has none.
func (r *Registry) lastGoodContent(ctx context.Context) []byte {
	raw, err := r.Store.Document(ctx, kindFile, r.fileKey())
	if err != nil {
		return nil
	}
	stored, err := decode[storedFile](raw, kindFile, r.File)
	if err != nil {
		return nil
	}
	return stored.Content
}

func (r *Registry) keepContent(ctx context.Context, content []byte) {
	if bytes.Equal(content, r.lastGoodContent(ctx)) {
		return
	}
	if err := r.Store.SaveDocument(ctx, kindFile, r.fileKey(), encode(&storedFile{content})); err != nil {
		zerolog.Ctx(ctx).Warn().Msgf("cannot keep a copy of %s for the next start: %v", r.File, err)
	}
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
		zerolog.Ctx(ctx).Warn().Msgf(earlierContent, r.File, err)
	} else {
		zerolog.Ctx(ctx).Info().Msgf("reloaded %s", r.File)
	}
}
