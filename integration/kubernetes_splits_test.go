package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKubernetesPodsShareOneTable(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.src.MakeOrders(12_000)
	where, open := s.gate(0)
	where = strings.Replace(where, "id <> 0", "id % 100 <> 0", 1) // so that every split stops at the gate
	s.pipeline(`  split: {use: builtin:source-postgres, config: {url: "${SRC}", split_bytes: 1}}`, `
  shop: {source: split, dest: dst, parallelism: 3, defaults: {where: %q}}`, where)
	run := s.start("run", "--kubernetes", "--json")
	s.awaitGate(3)
	open()
	result := run.wait().exits(0, "3 workers share").onlySummary()
	assert.Equal(t, []int64{12_000, 12_000}, []int64{result.Read, result.Committed})
	s.sameOrders("orders")
	s.nothingIsLeft()
}
