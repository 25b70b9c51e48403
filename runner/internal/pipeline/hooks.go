package pipeline

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/lighterdata/lighter/protocol"
	"github.com/lighterdata/lighter/runner/internal/config"
	"github.com/lighterdata/lighter/runner/internal/hook"
)

// machineVariables describe the machine, so a hook gets them even if only another connection refers to them.
var machineVariables = []string{"HOME", "LANG", "LOGNAME", "PATH", "PWD", "TMPDIR", "TZ", "USER"}

// hooks reads a connection's commands.
func (l *loader) hooks(connection *config.Value) []hook.Command {
	var commands []hook.Command
	for _, item := range items(connection.Get("hooks")) {
		command := hook.Command{
			Dir: text(item.Get("dir")), Env: textMap(item.Get("env")),
			Timeout: cmp.Or(duration(item.Get("timeout")), hook.DefaultTimeout),
		}
		if !filepath.IsAbs(command.Dir) {
			command.Dir = filepath.Join(l.dir, command.Dir)
		}
		command.Name, command.Args = l.commandLine(item.Get("run"))
		command.Withheld, command.Secrets = l.othersVariables(connection), l.secrets()
		commands = append(commands, command)
	}
	return commands
}

// commandLine returns what to call a command, and what to run.
func (l *loader) commandLine(run *config.Value) (name string, args []string) {
	if run == nil {
		return "", nil
	}
	var written []string
	for _, item := range items(run) {
		written = append(written, item.Written())
	}
	name, _, hasMoreLines := strings.Cut(strings.TrimSpace(strings.Join(written, " ")), "\n")
	if hasMoreLines {
		name += " ..."
	}
	if run.Kind == config.Scalar {
		// The shell expands the references itself, so that no variable's text is taken for a command.
		delete(l.references, run.Pos)
		args = []string{"/bin/sh", "-e", "-c", run.Written()}
	} else {
		args = texts(run)
	}
	if name == "" {
		l.add(run.Pos, protocol.Configf("the hook has no command").WithHint("write one, such as `run: dbt build`"))
	}
	return name, args
}

var shellVariable = regexp.MustCompile(`\$\{?(\w+)`)

// othersVariables returns the variables that the file refers to, and the connection does not.
func (l *loader) othersVariables(connection *config.Value) []string {
	own := slices.Clone(machineVariables)
	for _, part := range l.partsOf(connection) {
		for _, v := range part.Scalars() {
			own = append(own, v.Variables...)
		}
	}
	for _, v := range connection.Get("hooks").Scalars() {
		for _, match := range shellVariable.FindAllStringSubmatch(v.Written(), -1) {
			own = append(own, match[1])
		}
	}
	var others []string
	for _, v := range l.root.Scalars() {
		for _, name := range v.Variables {
			if !slices.Contains(own, name) && !slices.Contains(others, name) {
				others = append(others, name)
			}
		}
	}
	return others
}

// secrets returns all that looks secret in the file, since a command may read it for itself, and in the variables that it inherits.
func (l *loader) secrets() []string {
	if l.fileSecrets != nil {
		return l.fileSecrets
	}
	secrets := []string{}
	for key, v := range l.root.Scalars() {
		secrets = append(secrets, config.SecretsIn(key, text(v))...)
		for _, name := range v.Variables {
			value, _ := l.Env(name)
			secrets = append(secrets, config.SecretsIn(name, value)...)
		}
	}
	for _, assignment := range os.Environ() {
		name, value, _ := strings.Cut(assignment, "=")
		if !slices.Contains(machineVariables, name) { // PWD is named as passwords are
			secrets = append(secrets, config.SecretsIn(name, value)...)
		}
	}
	targets := slices.Clone(items(l.root.Get("notify")))
	for _, m := range members(l.root.Get("connections")) {
		targets = append(targets, items(m.Value.Get("notify"))...)
	}
	for _, target := range targets {
		secrets = append(secrets, text(target.Get("url")))
		for _, header := range members(target.Get("headers")) {
			secrets = append(secrets, text(header.Value))
		}
	}
	l.fileSecrets = secrets
	return secrets
}
