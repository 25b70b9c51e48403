package web

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/scheduler"
	"github.com/lighterdata/lighter/runner/internal/store"
	"github.com/lighterdata/lighter/runner/internal/web/registry"
)

var errMalformed = errors.New("the request cannot be read")

func statusOf(err error) int {
	for status, causes := range map[int][]error{
		http.StatusBadRequest:      {errMalformed},
		http.StatusNotFound:        {store.ErrNotFound},
		http.StatusConflict:        {store.ErrExists, store.ErrBusy, scheduler.ErrConflict, registry.ErrInUse, registry.ErrInFile, registry.ErrChanged},
		http.StatusTooManyRequests: {scheduler.ErrQueueFull},
	} {
		for _, cause := range causes {
			if errors.Is(err, cause) {
				return status
			}
		}
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	_, fromConnector := errors.AsType[*registry.ConnectorError](err)
	switch kind := protocol.AsFailure(err).Kind; {
	case tooLarge:
		return http.StatusRequestEntityTooLarge
	case kind == protocol.ConfigError:
		return http.StatusUnprocessableEntity
	case fromConnector:
		return http.StatusBadGateway
	case kind == protocol.TransientError:
		return http.StatusServiceUnavailable
	}
	return http.StatusInternalServerError
}

// unreadable describes an error in reading a request's body.
func unreadable(err error) error {
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return &protocol.Failure{Kind: protocol.ConfigError, Err: err, Hint: fmt.Sprintf("the limit is %d MiB", maxBody>>20)}
	}
	return &protocol.Failure{Kind: protocol.ConfigError, Err: fmt.Errorf("%w: %w", errMalformed, err), Hint: "see " + apiPrefix + "/openapi.json"}
}
