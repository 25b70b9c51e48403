package plural_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/lighterdata/lighter/internal/plural"
)

func TestOnlyOneIsSingular(t *testing.T) {
	assert.Equal(t, "0 records", plural.Count(0, "record"))
	assert.Equal(t, "1 record", plural.Count(1, "record"))
	assert.Equal(t, "1,001 records", plural.Count(int64(1001), "record"))
	assert.Equal(t, "2 batches", plural.Count(2, "batch"))
	assert.Equal(t, "is", plural.Word(1, "is", "are"))
	assert.Equal(t, "are", plural.Word(2, "is", "are"))
}
