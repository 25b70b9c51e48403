package index

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/moby/sys/atomicwriter"
	"github.com/rs/zerolog"

	"github.com/lighterdata/lighter/protocol"
)

const (
	// maxSize is several times the size of Airbyte's registry.
	maxSize         = 64 << 20
	downloadTimeout = 30 * time.Second
	// A copy that is younger than maxAge is used without a download. With anyAge, any copy is.
	maxAge = 24 * time.Hour
	anyAge = time.Duration(math.MaxInt64)
)

const howToReach = "try again with a network, or name a mirror or a file with --connector-index"

// A document is one file of a list's.
type document struct {
	title string
	// path is its place below home, and below a mirror.
	home, path string
}

var (
	errNotOffered = errors.New("--connector-index does not offer it")
	errTooLarge   = fmt.Errorf("it is larger than the limit of %d MiB", maxSize>>20)
)

// An unavailableError says why a document could not be downloaded, of which there is no copy.
type unavailableError struct{ *protocol.Failure }

func (e *unavailableError) Unwrap() error { return e.Failure }

func isURL(location string) bool {
	return strings.HasPrefix(location, "http://") || strings.HasPrefix(location, "https://")
}

func (x *Index) place() string { return strings.TrimPrefix(x.Location, "file://") }

// address returns the document's URL or file, or "" if the location has none for it.
func (x *Index) address(d document) string {
	base := cmp.Or(x.place(), d.home)
	u, err := url.Parse(base)
	isRemote := isURL(base) && err == nil
	isOneFile := isRemote && strings.HasSuffix(u.Path, ".json") || !isRemote && !isFolder(base)
	switch {
	case x.Location == None, isOneFile && d != airbyteRegistry.document:
		return ""
	case isOneFile:
		return base
	case isRemote:
		return u.JoinPath(d.path).String()
	}
	return filepath.Join(base, d.path)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// fetch returns a document as parse reads it. Only a download that parses takes the place of the cached copy.
func fetch[T any](ctx context.Context, x *Index, d document, maxAge time.Duration, parse func([]byte) (T, error)) (none T, _ error) {
	address := x.address(d)
	if address == "" {
		return none, fmt.Errorf("%s: %w", d.title, errNotOffered)
	}
	if !isURL(address) {
		return readLocal(x, d, address, parse)
	}
	cache := x.cacheFile(address)
	info, statErr := os.Stat(cache)
	if statErr == nil && time.Since(info.ModTime()) < maxAge {
		if cached, err := readFile(cache, parse); err == nil {
			return cached, nil
		}
	}
	if maxAge == anyAge && failedLately(cache) {
		return none, fmt.Errorf("%s: %w", d.title, errNotOffered)
	}
	fresh, err := download(ctx, address, cache, parse)
	if err == nil || ctx.Err() != nil {
		return fresh, cmp.Or(ctx.Err(), err)
	}
	noteFailure(cache)
	failure := &protocol.Failure{Kind: protocol.TransientError, Message: "cannot download " + d.title, Err: err, Hint: howToReach}
	cached, err := readFile(cache, parse)
	if statErr != nil || err != nil {
		return none, &unavailableError{failure}
	}
	zerolog.Ctx(ctx).Warn().Msgf("%v. The copy of %s is used", failure, info.ModTime().Format(time.DateOnly))
	return cached, nil
}

// failedSuffix names an empty file beside a cached copy, whose time is that of the last download that failed.
const failedSuffix = ".failed"

// failedLately spares each run behind a firewall the wait for a download that it can do without.
func failedLately(cache string) bool {
	info, err := os.Stat(cache + failedSuffix)
	return cache != "" && err == nil && time.Since(info.ModTime()) < maxAge
}

func noteFailure(cache string) {
	if cache != "" {
		_ = save(cache+failedSuffix, nil) // without the note, the next run only tries again
	}
}

func save(file string, content []byte) error {
	return errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), atomicwriter.WriteFile(file, content, 0o600))
}

func readLocal[T any](x *Index, d document, file string, parse func([]byte) (T, error)) (none T, _ error) {
	if strings.Contains(file, "://") { // which must not be shown, as it may hold a password
		return none, protocol.Configf("--connector-index cannot be a URL of that kind").WithHint("write https://…, http://…, a file or a folder")
	}
	parsed, err := readFile(file, parse)
	switch {
	case err == nil:
		return parsed, nil
	case errors.Is(err, fs.ErrNotExist) && isFolder(x.place()):
		return parsed, fmt.Errorf("%s: %w", d.title, errNotOffered)
	}
	return parsed, &protocol.Failure{
		Kind: protocol.ConfigError, Message: "cannot read " + d.title, Err: err,
		Hint: "give --connector-index a whole copy of it, or leave that flag out",
	}
}

// cacheFile returns "" if there is no cache. Each address has a file of its own, so a mirror never stands in for another.
func (x *Index) cacheFile(address string) string {
	if x.CacheDir == "" {
		return ""
	}
	return filepath.Join(x.CacheDir, fmt.Sprintf("%.12x.json", sha256.Sum256([]byte(address))))
}

func readFile[T any](path string, parse func([]byte) (T, error)) (none T, _ error) {
	file, err := os.Open(path)
	if err != nil {
		return none, err
	}
	defer file.Close()
	raw, err := readAll(file)
	if err != nil {
		return none, err
	}
	return parse(raw)
}

func readAll(r io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(io.LimitReader(r, maxSize+1))
	if len(raw) > maxSize {
		return nil, errTooLarge
	}
	return raw, err
}

func download[T any](ctx context.Context, address, cache string, parse func([]byte) (T, error)) (none T, _ error) {
	raw, err := get(ctx, address)
	if err != nil {
		return none, err
	}
	parsed, err := parse(raw)
	if err != nil || cache == "" {
		return parsed, err
	}
	if err := save(cache, raw); err != nil {
		zerolog.Ctx(ctx).Debug().Err(err).Msg("the list is not cached")
	}
	return parsed, nil
}

func get(ctx context.Context, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, errors.New("its address is no URL")
	}
	response, err := http.DefaultClient.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok { // whose text has the URL, and perhaps a token in it
		return nil, failed.Err
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode != http.StatusOK:
		return nil, fmt.Errorf("%s answered %s", request.URL.Host, response.Status)
	case response.ContentLength > maxSize:
		return nil, errTooLarge
	}
	return readAll(response.Body)
}
