// Package lighter holds the files of this module that a new connector starts from.
//
// They are embedded, so a runner always hands out the SDK that it was built
// with, and needs neither this checkout nor a published module to do so.
package lighter

import "embed"

// Sources holds go.mod, go.sum, the licence, the SDK and the packages of this module that it imports.
//
//go:embed go.mod go.sum LICENSE connectors/sdk protocol/*.go protocol/configspec protocol/row/*.go internal/colname internal/dialer internal/suggest internal/version
var Sources embed.FS

// DescriptionFile is the name of the description in a connector's folder.
const DescriptionFile = "description.yaml"

// Description is a small description of a REST API, for source-http.
//
//go:embed connectors/http/starter.yaml
var Description []byte
