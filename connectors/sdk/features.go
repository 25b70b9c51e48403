package sdk

import (
	"context"
	"reflect"
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// The spec is printed before anything is opened, so its features follow from the type that
// open is declared to return. What open then returns is held against them.

// An ability is a feature that a connector has by implementing an interface.
type ability struct {
	role    protocol.Role
	feature protocol.Feature
	methods reflect.Type
}

var abilities = []ability{
	{protocol.RoleSource, protocol.FeatureSQL, reflect.TypeFor[Querier]()},
	{protocol.RoleSource, protocol.FeatureRelease, reflect.TypeFor[Releaser]()},
	{protocol.RoleSource, protocol.FeatureOverlaps, reflect.TypeFor[Overlapper]()},
	{protocol.RoleSource, protocol.FeatureSplits, reflect.TypeFor[Splitter]()},
	{protocol.RoleDestination, protocol.FeatureSplits, reflect.TypeFor[Stager]()},
	{protocol.RoleDestination, protocol.FeatureCheckpoints, reflect.TypeFor[CheckpointKeeper]()},
	{protocol.RoleDestination, protocol.FeatureInspect, reflect.TypeFor[Inspector]()},
	{protocol.RoleDestination, protocol.FeatureReadBack, reflect.TypeFor[Reader]()},
	{protocol.RoleDestination, protocol.FeatureExec, reflect.TypeFor[Execer]()},
}

// advertise adds the features that the declared type shows.
func (c *Connector) advertise(declared reflect.Type) {
	for _, a := range abilities {
		has := declared.Implements(a.methods) || reflect.PointerTo(declared).Implements(a.methods)
		if a.role == c.role && has && !slices.Contains(c.info.Features, a.feature) {
			c.info.Features = append(c.info.Features, a.feature)
		}
	}
}

// withAllMethods returns a pointer to a copy of v if that has more methods than v, so
// that a method with a pointer receiver is not passed over.
func withAllMethods(v any) any {
	if v == nil {
		return nil
	}
	t := reflect.TypeOf(v)
	if reflect.PointerTo(t).NumMethod() <= t.NumMethod() {
		return v
	}
	pointer := reflect.New(t)
	pointer.Elem().Set(reflect.ValueOf(v))
	return pointer.Interface()
}

// checkOpened refuses a source or destination whose abilities are not those in the spec.
func (c *Connector) checkOpened(opened any) error {
	if opened == nil {
		return protocol.Configf("open returned neither a %s nor an error", c.role).WithHint("this is a fault in the connector")
	}
	for _, a := range abilities {
		has, advertised := reflect.TypeOf(opened).Implements(a.methods), slices.Contains(c.info.Features, a.feature)
		switch {
		case a.role != c.role:
		case has && !advertised:
			return protocol.Configf("%T implements %s, but open is declared to return an interface that hides it, so it would never be used", opened, a.methods).
				WithHint("in the connector, declare open to return its concrete type, or add the feature %q to Info.Features", a.feature)
		case advertised && !has:
			return protocol.Configf("the spec has the feature %q, but %T does not implement %s", a.feature, opened, a.methods).
				WithHint("in the connector, implement that interface, or take the feature out of Info.Features")
		}
	}
	if c.role == protocol.RoleDestination && keepsHalf(opened) {
		return protocol.Configf("%T has only one of the two methods of sdk.CheckpointKeeper, so it would be given no checkpoints", opened).
			WithHint("in the connector, implement both Checkpoints and SetCheckpoints")
	}
	return nil
}

func keepsHalf(opened any) bool {
	_, reads := opened.(interface {
		Checkpoints(context.Context, string) ([]protocol.Checkpoint, error)
	})
	_, writes := opened.(interface {
		SetCheckpoints(context.Context, string, []protocol.Checkpoint) error
	})
	return reads != writes
}
