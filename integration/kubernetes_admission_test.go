package integration

import (
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
)

// This file stands in for what managed clusters do to a pod as it is created.

// admit has each new pod of the namespace changed, or refused, by a webhook.
func (s *site) admit(change func(*corev1.Pod) error) {
	certificate, key, err := cert.GenerateSelfSignedCertKey(s.Host, nil, nil)
	require.NoError(s.t, err)
	pair, err := tls.X509KeyPair(certificate, key)
	require.NoError(s.t, err)
	l, err := net.Listen("tcp", s.Host+":0")
	require.NoError(s.t, err)
	server := &httptest.Server{Listener: l, TLS: &tls.Config{Certificates: []tls.Certificate{pair}}, Config: &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var review admissionv1.AdmissionReview
			assert.NoError(s.t, json.NewDecoder(r.Body).Decode(&review))
			review.Response = s.review(review.Request, change)
			assert.NoError(s.t, json.NewEncoder(w).Encode(review))
		}),
	}}
	server.StartTLS()
	s.t.Cleanup(server.Close)
	s.Apply(fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
  - name: pods.lighter.test
    clientConfig: {url: %[2]q, caBundle: %[3]s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
    admissionReviewVersions: [v1]
    sideEffects: None
`, s.Name, server.URL, base64.StdEncoding.EncodeToString(certificate)))

	probe := s.path(s.write("probe.yaml", `{apiVersion: v1, kind: Pod, metadata: {name: probe}, spec: {serviceAccountName: lighter,
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}},
  containers: [{name: probe, image: lighter.local/none, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]}}`))
	eventually(s.t, "the webhook to be asked", func() bool {
		return s.Kubectl("create", "--validate=false", "--dry-run=server", "--filename", probe, "--output", "jsonpath={.metadata.labels.admitted}") == "true"
	})
}

func (s *site) review(request *admissionv1.AdmissionRequest, change func(*corev1.Pod) error) *admissionv1.AdmissionResponse {
	var pod corev1.Pod
	assert.NoError(s.t, json.Unmarshal(request.Object.Raw, &pod))
	if err := change(&pod); err != nil {
		return &admissionv1.AdmissionResponse{UID: request.UID, Result: &metav1.Status{Message: err.Error()}}
	}
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "admitted", "true")
	patch, err := json.Marshal([]map[string]any{
		{"op": "replace", "path": "/spec", "value": pod.Spec},
		{"op": "add", "path": "/metadata/labels", "value": pod.Labels},
	})
	assert.NoError(s.t, err)
	return &admissionv1.AdmissionResponse{UID: request.UID, Allowed: true, Patch: patch, PatchType: new(admissionv1.PatchTypeJSONPatch)}
}

func containersOf(pod *corev1.Pod) (all []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

const assignedID = 1000680000

// assignIDs does what OpenShift's restricted constraint does.
func assignIDs(pod *corev1.Pod) error {
	if pod.Spec.SecurityContext.FSGroup != nil {
		return errors.New("fsGroup is not an allowed group")
	}
	pod.Spec.SecurityContext.FSGroup = new(int64(assignedID))
	for _, c := range containersOf(pod) {
		if c.SecurityContext.RunAsUser != nil {
			return errors.New("runAsUser is not in the namespace's range")
		}
		c.SecurityContext.RunAsUser = new(int64(assignedID))
	}
	return nil
}

// giveRole does what EKS does for a service account that has a role. The token is for the STS at that address.
func giveRole(account, sts string) func(*corev1.Pod) error {
	return func(pod *corev1.Pod) error {
		token := corev1.VolumeProjection{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: "sts.amazonaws.com", Path: "token"}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{
			Name: "aws", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{token}}},
		})
		skipped := strings.Split(pod.Annotations["eks.amazonaws.com/skip-containers"], ",")
		for _, c := range containersOf(pod) {
			c.Env = append(c.Env, corev1.EnvVar{Name: "AWS_EC2_METADATA_DISABLED", Value: "true"}) // so that none without a role asks the machine's
			if pod.Spec.ServiceAccountName != account || slices.Contains(skipped, c.Name) {
				continue
			}
			c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: "aws", MountPath: "/var/run/secrets/aws", ReadOnly: true})
			c.Env = append(c.Env,
				corev1.EnvVar{Name: "AWS_ROLE_ARN", Value: "arn:aws:iam::111122223333:role/" + account},
				corev1.EnvVar{Name: "AWS_WEB_IDENTITY_TOKEN_FILE", Value: "/var/run/secrets/aws/token"},
				corev1.EnvVar{Name: "AWS_ENDPOINT_URL_STS", Value: "http://" + sts})
		}
		return nil
	}
}
