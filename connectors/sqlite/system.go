package sqlite

import "github.com/lighterdata/lighter/connectors/internal/localfile"

// system returns the System of a [protocol.Place] in this file, which need not
// exist. The place's Path ends with the table.
func (c Connection) system() (string, error) {
	name, err := localfile.Identify(c.Path)
	return name.System(localfile.Database), err
}
