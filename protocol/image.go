package protocol

// Labels of an image built on Lighter's SDK.
const (
	// LabelSpec holds the connector's [Spec] as JSON, which saves starting it.
	LabelSpec = "io.lighter.spec"
	// LabelFIFO is "1" if the connector honours [EnvStdin] and [EnvStdout].
	LabelFIFO = "io.lighter.fifo"
)

// LabelSinger holds the descriptor of an image whose entry point is a Singer tap or target, as JSON.
const LabelSinger = "io.lighter.singer"

// SingerFile holds the same inside an image that was built from Meltano Hub, since a pod cannot see labels.
const SingerFile = "/opt/singer/descriptor.json"

// EnvEntrypoint holds an image's entry point as shell words. Kubernetes does not
// tell it, so Airbyte's images and ours say it in this variable.
const EnvEntrypoint = "AIRBYTE_ENTRYPOINT"

// Environment of a connector whose records bypass the container engine.
const (
	// EnvStdin and EnvStdout name FIFOs to use in place of stdin and stdout.
	EnvStdin  = "LIGHTER_FIFO_STDIN"
	EnvStdout = "LIGHTER_FIFO_STDOUT"
)

// FIFOToken settles whether the FIFOs are used. The runner holds both open and
// leaves this byte in the stdin FIFO. A connector uses them only if it can open
// both and read the byte without waiting. Then it prints the same byte on
// whichever stdout it chose. A runner that hears nothing takes its byte back.
const FIFOToken byte = '\n'
