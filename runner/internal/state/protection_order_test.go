package state_test

import (
	"strings"
	"testing"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/plan"
)

func TestTheOrderOfColumnsShowsARenameButStopsNoOrdinaryChange(t *testing.T) {
	const goesOn = ""
	// Each table begins with id and at, and has email and any hidden hashed.
	cases := []struct{ name, before, after, says string }{
		{"added at the end", "name email", "name email phone", goesOn},
		{"added at the end and named after it", "name email", "name email email_checked", goesOn},
		{"added in front of it", "email name", "phone email name", goesOn},
		{"the one in front is renamed", "name email", "full_name email", goesOn},
		{"both neighbours are renamed", "name email note", "full_name email remark", goesOn},
		{"the one in front is dropped and another added", "name email", "email phone", goesOn},
		{"the one behind is dropped and another added", "email name", "email phone", goesOn},
		{"moved to the end", "email name note", "name note email", goesOn},
		{"renamed, added again and hashed", "email name", "hidden name email", goesOn},
		{"a log's fields are added", "name email", "name email _ab_cdc_lsn", goesOn},

		{"renamed and added again", "email name", "contact name email", `"contact" is new`},
		{"the last is renamed and added again", "name email", "name contact email", `"contact" is new`},
		{"the same in a log", "name email _ab_cdc_lsn", "name contact email _ab_cdc_lsn", `"contact" is new`},
		{"the same with one more", "name email", "name contact email phone", `"contact" is new`},
		{"the same while the one in front is dropped", "name email note", "contact note email", `"contact" is new`},
		{"renamed and added again beside itself", "email name", "old_email email name", `"old_email" is new`},
		{"names are exchanged", "email name masked", "masked name email", `"masked" and protected column "email" have changed places`},
	}
	var rules []rule
	for _, c := range cases {
		r := rule{name: c.name, mode: plan.Upsert, want: bothResume}
		r.setUp = func(w *world) {
			w.sourceFeatures = []protocol.Feature{protocol.FeatureSQL}
			w.tables["a"] = strings.Fields("id at " + c.before)
			hashEmail(w)
		}
		r.change = func(w *world) {
			w.tables["a"] = strings.Fields("id at " + c.after)
			if strings.Contains(c.after, "hidden") {
				w.a().Hash = append(w.a().Hash, "hidden")
			}
		}
		if c.says != goesOn {
			r.want, r.says = onlyB, says(c.says)
		}
		rules = append(rules, r)
	}
	check(t, rules)
}
