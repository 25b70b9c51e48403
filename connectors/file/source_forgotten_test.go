package file

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestForgottenFilesLeaveATimeOnceTheyAreTooMany(t *testing.T) {
	const filesInARun = filesInOneBatch / 2
	var f forgotten
	for run := range int64(mostForgotten/filesInARun + 1) {
		assert.Zero(t, f.Until)
		f.add(forgottenBatch{Files: filesInARun, Until: run + 1})
		f.dropOldest()
	}
	assert.Len(t, f.Batches, mostForgotten/filesInOneBatch)
	assert.EqualValues(t, 2, f.Until)
}
