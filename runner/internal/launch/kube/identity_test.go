package kube

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/lighterdata/lighter/runner/internal/launch"
)

func TestOnlyAConnectorThatNamesAnAccountGetsItsIdentity(t *testing.T) {
	named := func(account string) Connector { return Connector{Placement: launch.Placement{ServiceAccount: account}} }
	forAll := launch.PodSettings{ServiceAccount: "loader", Annotations: map[string]string{"team": "data"}}
	for name, tt := range map[string]struct {
		sync              Sync
		account, eks, aks string
	}{
		"nobody":          {Sync{}, "", "", ""},
		"both":            {Sync{Settings: forAll}, "loader", "install,engine", "install;engine"},
		"the source":      {Sync{Source: named("reader")}, "reader", "install,engine,destination", "install;engine;destination"},
		"the destination": {Sync{Dest: named("writer")}, "writer", "install,engine,source", "install;engine;source"},
		"made in the UI":  {Sync{Settings: forAll, Source: Connector{Confined: true}, Dest: Connector{Confined: true}}, "", "", ""},
	} {
		m := tt.sync.manifest()
		annotations := m.Spec.Template.Annotations
		require.NoError(t, m.problems.Err())
		assert.Equal(t, []string{tt.account, tt.eks, tt.aks}, []string{m.pod.ServiceAccountName, annotations[annotationSkipOnEKS], annotations[annotationSkipOnAKS]}, name)
		assert.Equal(t, tt.sync.Settings.Annotations["team"], annotations["team"], name)
		assert.False(t, *m.pod.AutomountServiceAccountToken, name)
	}
	assert.Len(t, forAll.Annotations, 1)

	two := Sync{Settings: forAll, Dest: named("writer")}
	assert.ErrorContains(t, two.manifest().problems.Err(), "the service account loader and the destination writer")
	assert.Equal(t, "loader", commandManifest(launch.Command{}, forAll).pod.ServiceAccountName)
	assert.Empty(t, commandManifest(launch.Command{Bare: true}, forAll).pod.ServiceAccountName)
}

func TestAssignedIDsLeaveOnlyThatOfAnEndpoint(t *testing.T) {
	image := launch.Ref{Kind: launch.Image, Target: "acme/source-shop"}
	s := Sync{
		Settings: launch.PodSettings{UserIDs: launch.AssignedUserIDs},
		Source:   Connector{Ref: image}, Dest: Connector{Placement: launch.Placement{User: 7}},
	}
	pod := s.manifest().pod
	assert.Nil(t, pod.SecurityContext.FSGroup)
	assert.True(t, *pod.SecurityContext.RunAsNonRoot)
	users := map[string]*int64{}
	for _, c := range slices.Concat(pod.InitContainers, pod.Containers) {
		users[c.Name] = c.SecurityContext.RunAsUser
		assert.Equal(t, c.SecurityContext.RunAsUser, c.SecurityContext.RunAsGroup)
	}
	assert.Equal(t, map[string]*int64{"install": nil, "engine": nil, "source": nil, "destination": new(int64(7))}, users)
}

// answering returns namespace data of a cluster whose API server has only those answers, by path.
func answering(t *testing.T, answers map[string]string) *Cluster {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, has := answers[r.URL.Path]
		if !has {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(server.Close)
	file := filepath.Join(t.TempDir(), "kubeconfig")
	config := fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": {"server": %q}}]}`, server.URL)
	require.NoError(t, os.WriteFile(file, []byte(config), 0o600))
	c, err := Open(Options{Kubeconfig: file, Namespace: "data"})
	require.NoError(t, err)
	return c
}

func TestOpenShiftAssignsIDsUnlessTheSettingsSayOtherwise(t *testing.T) {
	openShift := answering(t, map[string]string{"/apis/security.openshift.io": "{}"})
	assert.Equal(t, launch.AssignedUserIDs, openShift.withUserIDs(t.Context(), launch.PodSettings{}).UserIDs)
	assert.Equal(t, launch.FixedUserIDs, openShift.withUserIDs(t.Context(), launch.PodSettings{UserIDs: launch.FixedUserIDs}).UserIDs)
	assert.Equal(t, launch.FixedUserIDs, answering(t, nil).withUserIDs(t.Context(), launch.PodSettings{}).UserIDs)
}

func TestNoPodRunsAsTheRunnersOwnAccount(t *testing.T) {
	runningAs := func(name string) *Cluster {
		review := fmt.Sprintf(`{"status": {"userInfo": {"username": "system:serviceaccount:%s"}}}`, name)
		return answering(t, map[string]string{"/apis/authentication.k8s.io/v1/selfsubjectreviews": review})
	}
	assert.ErrorContains(t, runningAs("data:lighter").checkServiceAccount(t.Context(), "lighter"), "Lighter's own")
	assert.ErrorContains(t, runningAs("data:default").checkServiceAccount(t.Context(), ""), "Lighter's own")
	assert.NoError(t, runningAs("data:default").checkServiceAccount(t.Context(), "loader"))
	assert.NoError(t, runningAs("ci:default").checkServiceAccount(t.Context(), ""))
	assert.ErrorContains(t, answering(t, nil).checkServiceAccount(t.Context(), "loader"), "which service account Lighter has")
}
