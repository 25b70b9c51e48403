package objstore

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/lighterdata/lighter/protocol"
)

// statusOf returns the status of the answer that err stands for, or 0.
func statusOf(err error) int {
	if response, ok := errors.AsType[*awshttp.ResponseError](err); ok {
		return response.HTTPStatusCode()
	}
	return 0
}

// ifMatch calls send with the If-Match header for a tag. HTTP has a tag in quotes, and some services
// insist on them. Ceph, and so DigitalOcean Spaces, takes them for a part of the tag, which then never matches.
func (b *s3Bucket) ifMatch(ctx context.Context, key, tag string, wantsBare *atomic.Bool, send func(header *string) error) error {
	if wantsBare.Load() {
		return send(&tag)
	}
	refusal := send(new(`"` + tag + `"`))
	if statusOf(refusal) != http.StatusPreconditionFailed {
		return refusal
	}
	now, err := b.Stat(ctx, key)
	if err != nil || now.Version != tag {
		return refusal
	}
	err = send(&tag)
	wantsBare.Store(err == nil)
	return err
}

// checkWrites tries writes whose conditions are false. A service that is in order stores nothing.
func (b *s3Bucket) checkWrites(ctx context.Context, key string) error {
	if b.client.Options().BaseEndpoint == nil { // Amazon's own
		return nil
	}
	probe := key + ".probe-" + rand.Text()
	put := func(ifMatch, ifNoneMatch *string) error {
		input := &s3.PutObjectInput{Bucket: b.name, Key: &probe, Body: strings.NewReader("probe"), IfMatch: ifMatch, IfNoneMatch: ifNoneMatch}
		_, err := b.client.PutObject(ctx, input)
		return err
	}
	wrongTag := new(`"` + strings.Repeat("0", 32) + `"`)
	err := put(wrongTag, nil)
	if statusOf(err) == http.StatusNotImplemented {
		return noConditionalWrites(b.URL(key))
	}
	if err != nil { // any other trouble is left to a real write, since a comparison needs no right to write
		return ctx.Err()
	}
	// Some services compare tags only if the object exists.
	ignoresConditions := put(wrongTag, nil) == nil || put(nil, new("*")) == nil
	err = b.Delete(ctx, probe)
	if ignoresConditions {
		return noConditionalWrites(b.URL(key))
	}
	return err
}

func noConditionalWrites(url string) error {
	return protocol.CodeNoConditionalWrites.Refusef("%s: the service has no conditional writes, without which two runs could undo each other's work", url).
		WithHint("write to a service that honours If-Match and If-None-Match on PutObject, or to a local folder and upload that; it can still be a source")
}
