package file

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"github.com/lighterdata/lighter/connectors/internal/dbconn"
	"github.com/lighterdata/lighter/internal/objstore"
)

const sftpScheme = "sftp"

// remoteSystem returns the System of a [protocol.Place] that is not on this machine.
// That of an SFTP server is its address and its host key, with a space between them.
func remoteSystem(store objstore.Store) string {
	address, fingerprint := objstore.SFTPServer(store)
	if address == "" {
		return bucketSystem(store)
	}
	host, port, _ := net.SplitHostPort(address)
	number, _ := strconv.Atoi(port)
	return dbconn.Address(sftpScheme, host, number, "") + " " + fingerprint
}

// isRemoteSystem reports whether a system is the store's. An SFTP server
// may have several names and several host keys, so it is known by either.
func isRemoteSystem(store objstore.Store, system string) bool {
	ownAddress, ownKey, hasKey := strings.Cut(remoteSystem(store), " ")
	address, key, _ := strings.Cut(system, " ")
	return address == ownAddress || hasKey && key == ownKey
}

// bucketSystem returns the System of a [protocol.Place] in a bucket. Buckets of one
// name in two services differ, but a vendor's own endpoints all lead to the same.
func bucketSystem(store objstore.Store) string {
	bucket, endpoint := objstore.Bucket(store)
	u, err := url.Parse(endpoint)
	if err != nil {
		u = &url.URL{}
	}
	switch host := strings.ToLower(u.Hostname()); {
	case strings.HasSuffix(host, ".amazonaws.com"):
		return "s3://" + bucket
	case strings.HasSuffix(host, ".googleapis.com"):
		return "gs://" + bucket
	}
	port, _ := strconv.Atoi(u.Port())
	if port == 80 || port == 443 {
		port = 0
	}
	return dbconn.Address("bucket", u.Hostname(), port, bucket)
}
