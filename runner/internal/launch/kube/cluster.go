// Package kube runs connectors in the pods of Kubernetes Jobs.
//
// Each connector's container runs an agent, which starts the image's program; see
// package agent. A sync's pod also holds the engine, and is made by [Cluster.StartSync].
// The [Launcher] is for single commands, such as check: it gives each a pod of its own.
//
// Pods meet the restricted Pod Security level, and hold no token for the API server.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/lighterdata/lighter/internal/version"
	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// requestTimeout bounds each call to the API server, but for streams.
const requestTimeout = 30 * time.Second

// Options say which cluster to use. What is empty is as kubectl would take it.
type Options struct{ Kubeconfig, Context, Namespace string }

// A Cluster is one namespace of a cluster. It is safe for concurrent use.
//
// It uses client-go's REST client and two API groups. The typed clients would add
// every other group to the binary, and to the memory of each builtin.
type Cluster struct {
	Namespace   string
	config      *rest.Config
	core, batch *rest.RESTClient
	// userIDs and ownName are nil until the cluster has told them.
	userIDs atomic.Pointer[launch.UserIDs]
	ownName atomic.Pointer[string]
}

// Open reads the credentials. It does not contact the cluster.
func Open(opts Options) (*Cluster, error) {
	klog.SetLogger(klog.Logger{}) // errors are returned too
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = opts.Kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: opts.Context})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = errors.New("there is no kubeconfig, and this is not a pod")
	}
	if err != nil {
		return nil, &protocol.Failure{
			Kind: protocol.ConfigError, Message: "cannot use Kubernetes", Err: err,
			Hint: "set KUBECONFIG or --kubeconfig, and try it with `kubectl get jobs`",
		}
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), batchv1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.UserAgent, config.QPS, config.Burst = "lighter/"+version.String(), 200, 400
	c := &Cluster{Namespace: cmp.Or(opts.Namespace, namespace), config: config}
	group := func(path string, gv schema.GroupVersion) (*rest.RESTClient, error) {
		own := rest.CopyConfig(config)
		own.APIPath, own.GroupVersion = path, &gv
		return rest.RESTClientFor(own)
	}
	if c.core, err = group("/api", corev1.SchemeGroupVersion); err == nil {
		c.batch, err = group("/apis", batchv1.SchemeGroupVersion)
	}
	return c, err
}

func (c *Cluster) request(verb, resource string) *rest.Request {
	client := c.core
	if resource == "jobs" {
		client = c.batch
	}
	return client.Verb(verb).Namespace(c.Namespace).Resource(resource).Timeout(requestTimeout)
}

// explain says what to do about an error of the API's, which may be nil.
func (c *Cluster) explain(doing string, err error) error {
	if err == nil {
		return nil
	}
	f := &protocol.Failure{Kind: protocol.ConfigError, Message: fmt.Sprintf("cannot %s in namespace %s", doing, c.Namespace), Err: err}
	switch {
	case apierrors.IsForbidden(err):
		f.Hint = "choose the namespace with --namespace, and give this user the role in examples/kubernetes/rbac.yaml"
	case apierrors.IsUnauthorized(err):
		f.Hint = "sign in to the cluster again"
	case apierrors.IsNotFound(err):
		f.Hint = "create the namespace, or choose another with --namespace"
	case apierrors.IsInvalid(err):
		f.Hint = "correct the kubernetes settings in the pipeline file"
	default:
		f.Kind, f.Hint = protocol.TransientError, "see that the cluster answers, with `kubectl get jobs`"
	}
	return f
}
