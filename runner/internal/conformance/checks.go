package conformance

import (
	"slices"

	"github.com/lighterdata/lighter/protocol"
)

// A check is one promise that a connector must keep.
type check string

const (
	checkSpec          check = "spec"
	checkSecretsMarked check = "secrets-marked"
	checkGoodConfig    check = "check"
	checkBadConfig     check = "bad-config"
	checkMessages      check = "messages"
	checkNoSecrets     check = "no-secrets"

	checkDiscover    check = "discover"
	checkFullRefresh check = "full-refresh"
	checkRecords     check = "records"
	checkKeys        check = "keys"
	checkIncremental check = "incremental"
	checkResume      check = "resume"
	checkProgress    check = "progress"

	checkTypedRead check = "typed-read"
	checkSplits    check = "splits"
	checkVersions  check = "split-versions"

	checkModes    check = "modes"
	checkEcho     check = "state-echo"
	checkCounts   check = "counts"
	checkAwkward  check = "awkward-values"
	checkEmpty    check = "empty-stream"
	checkEarlyEOF check = "early-eof"

	checkTypedWrite check = "typed-write"
	checkPublish    check = "stage-publish"
	checkStaged     check = "stage-resume"
	checkRounds     check = "stage-rounds"
	checkReadBack   check = "read-back"
	checkEvolve     check = "evolve"
)

var promises = map[check]string{
	checkSpec:          "spec prints a valid JSON Schema of the config",
	checkSecretsMarked: "passwords and tokens are marked as secrets",
	checkGoodConfig:    "check accepts the config",
	checkBadConfig:     "check refuses a bad config and says why",
	checkMessages:      "stdout holds only valid messages",
	checkNoSecrets:     "no secret is printed",

	checkDiscover:    "discover prints a usable catalog",
	checkFullRefresh: "a full refresh reads the chosen stream and no other",
	checkRecords:     "records match their schemas",
	checkKeys:        "keys are present and unique",
	checkIncremental: "an incremental read gives every record, then a checkpoint",
	checkResume:      "resuming from a checkpoint loses nothing",
	checkProgress:    "resuming from the last checkpoint does not start over",

	checkTypedRead: "typed rows have the values of the JSON records",
	checkSplits:    "a stream's splits together hold exactly its records",
	checkVersions:  "a split that is unchanged keeps its version",

	checkModes:    "each declared mode can be written",
	checkEcho:     "every state is echoed, in order",
	checkCounts:   "echoed states count their records",
	checkAwkward:  "awkward values and names are accepted",
	checkEmpty:    "a stream with no records is accepted",
	checkEarlyEOF: "input that ends early is not taken for a success",

	checkTypedWrite: "typed rows are taken as JSON records are",
	checkPublish:    "a stage shows nothing before it is published, and all after",
	checkStaged:     "a stage keeps a finished split and drops an unfinished one",
	checkRounds:     "a stage refuses a round that has ended",
	checkReadBack:   "the rows that were written are read back",
	checkEvolve:     "columns are added and widened in the middle of a write",
}

// checks returns those that apply to the connector, in the order of a report.
func (k *kit) checks() []check {
	return slices.Concat(
		[]check{checkSpec, checkSecretsMarked, checkGoodConfig, checkBadConfig},
		k.roleChecks(),
		[]check{checkMessages, checkNoSecrets},
	)
}

// roleChecks leaves out the checks of extensions that the spec does not advertise.
func (k *kit) roleChecks() []check {
	return slices.DeleteFunc(slices.Clone(checksOfRole[k.Role]), func(c check) bool {
		feature, isExtension := extensionOf[c]
		return isExtension && !k.has(feature)
	})
}

func (k *kit) has(feature protocol.Feature) bool {
	return k.connector != nil && k.connector.Spec.Has(feature)
}

var checksOfRole = map[protocol.Role][]check{
	protocol.RoleSource: {
		checkDiscover, checkFullRefresh, checkRecords, checkKeys, checkIncremental, checkResume, checkProgress,
		checkTypedRead, checkSplits, checkVersions,
	},
	protocol.RoleDestination: {
		checkModes, checkEcho, checkCounts, checkAwkward, checkEmpty, checkEarlyEOF,
		checkTypedWrite, checkReadBack, checkEvolve, checkPublish, checkStaged, checkRounds,
	},
}

var extensionOf = map[check]protocol.Feature{
	checkTypedRead:  protocol.FeatureRows,
	checkTypedWrite: protocol.FeatureRows,
	checkReadBack:   protocol.FeatureReadBack,
	checkEvolve:     protocol.FeatureEvolve,
	checkSplits:     protocol.FeatureSplits,
	checkVersions:   protocol.FeatureSplits,
	checkPublish:    protocol.FeatureSplits,
	checkStaged:     protocol.FeatureSplits,
	checkRounds:     protocol.FeatureSplits,
}
