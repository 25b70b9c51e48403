package docker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	cerrdefs "github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/docker/docker/api/types/image"
	"github.com/docker/docker/api/types/registry"
	"github.com/docker/go-units"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

const progressEvery = 2 * time.Second

// A localImage is one that the engine has.
type localImage struct {
	id     string
	user   string
	labels map[string]string
}

// ours says that the image was built on the SDK.
func (i localImage) ours() bool { return i.labels[protocol.LabelFIFO] == "1" }

// image looks ref up, pulling it if it is missing.
func (d *daemon) image(ctx context.Context, ref launch.Ref) (localImage, error) {
	parsed, err := reference.ParseAnyReference(ref.Target)
	if err != nil {
		shown := strconv.Quote(ref.Target)
		if strings.ContainsAny(ref.Target, "@=") { // as a connection string has, perhaps with a password
			shown = "what names the connector"
		}
		return localImage{}, protocol.Configf("%s is not an image name", shown).
			WithHint("write an image as REGISTRY/NAME:TAG in lower case, or a program as exec:PATH")
	}
	found, err := d.api.ImageInspect(ctx, ref.Target)
	if cerrdefs.IsNotFound(err) {
		named, ok := parsed.(reference.Named)
		if ref.IsHubImage() {
			return localImage{}, protocol.Configf("the image %s has not been built", ref.Target).WithHint("run `%s`", ref.HubBuildCommand())
		}
		if isImageOf(d.builtins, ref) {
			return localImage{}, protocol.Configf("the image %s has not been built", ref.Target).
				WithHint("run `runner connector build builtin:%s`, or `make images` in Lighter's source folder; builtin:%[1]s needs no image", ref.Name())
		}
		if !ok || strings.HasPrefix(ref.Target, launch.LocalRegistry) {
			return localImage{}, protocol.Configf("the image %s has not been built", ref.Target).
				WithHint("check its name, or build it on this machine: run `runner connector build` in its project's folder")
		}
		if !strings.ContainsAny(ref.Target, "/:@") { // a slip must not fetch and run a stranger's image
			return localImage{}, protocol.Configf("there is no image %s here, and a bare word is never pulled", ref.Target).
				WithHint("write builtin:NAME or an image such as airbyte/source-stripe:5.8.3; `runner connector search WORD` finds both")
		}
		if err := d.pull(ctx, reference.TagNameOnly(named)); err != nil {
			return localImage{}, pullFailure(ctx, ref, err)
		}
		found, err = d.api.ImageInspect(ctx, ref.Target)
	}
	if err != nil {
		return localImage{}, fmt.Errorf("inspect the image %s: %w", ref.Target, err)
	}
	img := localImage{id: found.ID}
	if found.Config != nil {
		img.user, img.labels = found.Config.User, found.Config.Labels
	}
	return img, nil
}

func (d *daemon) pull(ctx context.Context, ref reference.Named) error {
	log := zerolog.Ctx(ctx).With().Str("image", reference.FamiliarString(ref)).Logger()
	auth, err := credentials(ctx, reference.Domain(ref))
	if err != nil { // a public image needs none
		log.Warn().Err(err).Msg("pulling without Docker's credentials, which cannot be read")
	}
	log.Info().Msg("pulling the image")
	body, err := d.api.ImagePull(ctx, ref.String(), image.PullOptions{RegistryAuth: auth})
	if err != nil {
		return err
	}
	defer body.Close()

	type progress struct{ Current, Total int64 }
	layers := map[string]progress{}
	var reported time.Time
	for events := json.NewDecoder(body); ; {
		var event struct {
			ID, Status, Error string
			ProgressDetail    progress
		}
		switch err := events.Decode(&event); {
		case errors.Is(err, io.EOF):
			log.Info().Msg("pulled the image")
			return nil
		case err != nil:
			return err
		case event.Error != "":
			return errors.New(event.Error)
		case event.Status == "Downloading":
			layers[event.ID] = event.ProgressDetail
		case event.Status == "Download complete":
			layers[event.ID] = progress{layers[event.ID].Total, layers[event.ID].Total}
		}
		if len(layers) > 0 && time.Since(reported) >= progressEvery {
			reported = time.Now()
			var sum progress
			for _, layer := range layers {
				sum = progress{sum.Current + layer.Current, sum.Total + layer.Total}
			}
			log.Info().Msgf("downloaded %s of %s", units.HumanSize(float64(sum.Current)), units.HumanSize(float64(sum.Total)))
		}
	}
}

// credentials returns what `docker login` stored for a registry, as the engine wants it.
func credentials(ctx context.Context, domain string) (string, error) {
	reg, err := name.NewRegistry(domain)
	if err != nil {
		return "", err
	}
	source, err := authn.Resolve(ctx, authn.DefaultKeychain, reg)
	if err != nil || source == authn.Anonymous {
		return "", err
	}
	auth, err := authn.Authorization(ctx, source)
	if err != nil {
		return "", err
	}
	return registry.EncodeAuthConfig(registry.AuthConfig{
		Username: auth.Username, Password: auth.Password, ServerAddress: domain,
		IdentityToken: auth.IdentityToken, RegistryToken: auth.RegistryToken,
	})
}

// refused matches a registry's no, which the engine often passes on as an internal error.
var refused = regexp.MustCompile(`(?i)unauthorized|denied|no basic auth|authentication required|not found|manifest unknown|no matching manifest`)

func pullFailure(ctx context.Context, ref launch.Ref, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	f := &protocol.Failure{
		Kind: protocol.TransientError, Message: "cannot pull " + ref.Target, Err: err,
		Hint: "check the image's name, and that Docker can reach its registry",
	}
	if cerrdefs.IsNotFound(err) || refused.MatchString(err.Error()) {
		f.Kind, f.Hint = protocol.ConfigError, "check the image's name and tag; for a private image, run `docker login`"
	}
	if !strings.Contains(ref.Target, "/") {
		f.Hint += "; `runner connector search WORD` gives the whole name of a connector's image"
	}
	return f
}

// isImageOf reports whether the reference names the local image of one of the builtins.
func isImageOf(builtins []string, ref launch.Ref) bool {
	return strings.HasPrefix(ref.Target, launch.LocalRegistry) && slices.Contains(builtins, ref.Name())
}
