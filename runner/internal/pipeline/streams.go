package pipeline

import (
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

// selection reads a connection's defaults and streams.
func (l *loader) selection(connection *config.Value) plan.Selection {
	defaults, streams := connection.Get("defaults"), connection.Get("streams")
	s := plan.Selection{Defaults: l.options(defaults)}
	if defaults != nil {
		s.Origin = defaults.Pos.String()
	}
	// Left to mean "all", an emptied list would let out every table.
	if streams != nil && len(streams.Members)+len(streams.Items) == 0 && streams.Kind != config.Scalar {
		l.add(streams.Pos, protocol.Configf("streams lists nothing").WithHint(`name some streams, or write "*": for all`))
	}
	for _, item := range items(streams) {
		s.Rules = append(s.Rules, plan.Rule{Pattern: text(item), Origin: item.Pos.String()})
	}
	for _, m := range members(streams) {
		rule := plan.Rule{Pattern: m.Key, Options: l.options(m.Value), Origin: m.Pos.String()}
		if enabled, ok := m.Value.Bool(); ok {
			rule.Enabled = &enabled
		}
		if rule.SQL != "" && strings.ContainsAny(m.Key, "*?") {
			l.add(m.Pos, protocol.Configf("a stream with sql needs a name, not a pattern"))
		}
		s.Rules = append(s.Rules, rule)
	}
	return s
}

func (l *loader) options(v *config.Value) plan.Options {
	o := plan.Options{
		Mode: plan.Mode(text(v.Get("mode"))), Cursor: text(v.Get("cursor")), Key: texts(v.Get("key")), As: text(v.Get("as")),
		Select: texts(v.Get("select")), Rename: textMap(v.Get("rename")), Hash: texts(v.Get("hash")),
		Where: text(v.Get("where")), SQL: text(v.Get("sql")),
	}
	if enabled, ok := v.Get("enabled").Bool(); ok {
		o.Enabled = &enabled
	}
	o.Names = plan.Names(text(v.Get("names")))
	if flatten, ok := v.Get("flatten").Bool(); ok {
		o.Flatten = &flatten
	}
	if detect, ok := v.Get("detect_deletes").Bool(); ok {
		o.DetectDeletes = &detect
	}
	if namespace, ok := v.Get("namespace").Text(); ok {
		o.Namespace = &namespace
	}
	for _, key := range []string{"as", "namespace"} {
		if f := plan.CheckTemplate(text(v.Get(key))); f != nil {
			l.add(v.Get(key).Pos, f)
		}
	}
	if f := plan.CheckSelect(o.Select); f != nil {
		l.add(v.Get("select").Pos, f)
	}
	// These keep data in. One that is there but empty, as from an empty variable, must not mean "everything".
	for key, empty := range map[string]bool{"select": len(o.Select) == 0, "hash": len(o.Hash) == 0, "where": strings.TrimSpace(o.Where) == ""} {
		if value := v.Get(key); value != nil && empty {
			l.add(value.Pos, protocol.Configf("%s is empty", key).WithHint("fill it in, or remove it"))
		}
	}
	return o
}
