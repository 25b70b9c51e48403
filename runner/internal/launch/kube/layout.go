package kube

// PodCommand is the argument that makes the runner act as a piece of a pod. The next one says which.
const PodCommand = "__pod"

// The pieces of a pod.
const (
	// PieceInstall copies the runner to [ProgramPath].
	PieceInstall = "install"
	// PieceAgent runs an agent in [LinkDir], which waits as long as its argument says.
	PieceAgent = "agent"
	// PieceBridge joins its stdin and stdout to that agent.
	PieceBridge = "bridge"
	// PieceEngine runs the job spec in [SpecDir].
	PieceEngine = "engine"
)

// Places in a pod's containers.
const (
	ProgramPath = binDir + "/runner"
	binDir      = "/lighter/bin"
	// LinkDir is shared by a connector and the engine, which has one below it for each role.
	LinkDir = "/lighter/link"
	// FilesDir is a connector's own, and in memory.
	FilesDir = "/lighter/files"
	// SpecDir and PullSecretsDir are the engine's alone.
	SpecDir        = "/lighter/order"
	PullSecretsDir = "/lighter/pull-secrets"
)
