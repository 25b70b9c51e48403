package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/launch"
)

// This file decides who a pod runs as: its service account, and the ids of its users.

// The annotations that list the containers to which the webhooks of EKS and AKS give no cloud token.
const (
	annotationSkipOnEKS = "eks.amazonaws.com/skip-containers"
	annotationSkipOnAKS = "azure.workload.identity/skip-containers"
)

// giveServiceAccount gives the pod the account that a connector is to have, if any.
// Its cloud token is withheld from the containers that did not ask for it.
func (m *manifest) giveServiceAccount(container string, conn Connector) {
	account := cmp.Or(conn.Placement.ServiceAccount, m.settings.ServiceAccount)
	if account == "" || conn.Confined {
		return
	}
	if other := m.pod.ServiceAccountName; other != "" && other != account {
		m.problems.Add("", protocol.Configf("the source is to have the service account %s and the destination %s, but they share a pod", other, account).
			WithHint("name one account for both, or put the credentials of one into its config"))
	}
	m.pod.ServiceAccountName = account
	m.identified = append(m.identified, container)

	all := []string{installContainer, engineContainer, string(protocol.RoleSource), string(protocol.RoleDestination)}
	skipped := slices.DeleteFunc(all, func(name string) bool { return slices.Contains(m.identified, name) })
	ours := map[string]string{annotationSkipOnEKS: strings.Join(skipped, ","), annotationSkipOnAKS: strings.Join(skipped, ";")}
	m.Spec.Template.Annotations = m.settings.Over(launch.PodSettings{Annotations: ours}).Annotations
}

// checkServiceAccount refuses to run a pod as the account that the runner itself uses. named is empty for the namespace's default.
func (c *Cluster) checkServiceAccount(ctx context.Context, named string) error {
	own, err := c.whoAmI(ctx)
	if err != nil && named != "" {
		return c.explain("ask which service account Lighter has", err)
	}
	account := cmp.Or(named, "default")
	if own != "system:serviceaccount:"+c.Namespace+":"+account {
		return nil
	}
	return protocol.Configf("connectors would run as the service account %s, which is Lighter's own", account).
		WithHint("give each its own: Lighter the one in examples/kubernetes/rbac.yaml, and connectors another in kubernetes.service_account")
}

// whoAmI returns the name under which the cluster knows the runner. Any user may ask that.
func (c *Cluster) whoAmI(ctx context.Context) (string, error) {
	if known := c.ownName.Load(); known != nil {
		return *known, nil
	}
	answer, err := c.core.Post().AbsPath("/apis/authentication.k8s.io/v1/selfsubjectreviews").Timeout(requestTimeout).
		SetHeader("Content-Type", "application/json").
		Body([]byte(`{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}`)).DoRaw(ctx)
	if err != nil {
		return "", err
	}
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	if err := json.Unmarshal(answer, &review); err != nil {
		return "", err
	}
	c.ownName.Store(&review.Status.UserInfo.Username)
	return review.Status.UserInfo.Username, nil
}

// fixedID returns the id of a user or group, or nil if the cluster assigns it.
func (m *manifest) fixedID(id int64) *int64 {
	if m.settings.UserIDs == launch.AssignedUserIDs {
		return nil
	}
	return &id
}

// withUserIDs makes the choice that the settings leave open. OpenShift assigns ids, and refuses a pod that has its own.
func (c *Cluster) withUserIDs(ctx context.Context, s launch.PodSettings) launch.PodSettings {
	if s.UserIDs == "" && c.userIDs.Load() == nil {
		_, err := c.core.Get().AbsPath("/apis/security.openshift.io").Timeout(requestTimeout).DoRaw(ctx)
		switch {
		case err == nil:
			c.userIDs.Store(new(launch.AssignedUserIDs))
		case apierrors.IsNotFound(err):
			c.userIDs.Store(new(launch.FixedUserIDs))
		}
	}
	if known := c.userIDs.Load(); known != nil {
		s.UserIDs = cmp.Or(s.UserIDs, *known)
	}
	return s
}
