package cloud

import (
	"regexp"

	"sigs.k8s.io/yaml"
)

var bootstrapToken = regexp.MustCompile(`\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)

// Scrub is for a provider's messages, which may quote the user data.
func Scrub(message string) string { return bootstrapToken.ReplaceAllLiteralString(message, "(token)") }

// UserData is the part of cloud-init's configuration that joining takes. It holds a secret.
type UserData struct {
	Files []File `json:"write_files"`
	// Commands are lists of words, which no shell interprets.
	Commands [][]string `json:"runcmd"`
}

// File is written before the commands run.
type File struct {
	Path        string `json:"path"`
	Permissions string `json:"permissions"`
	Content     string `json:"content"`
}

// CloudConfig returns the text that cloud-init reads.
func (u UserData) CloudConfig() (string, error) {
	data, err := yaml.Marshal(u)
	return "#cloud-config\n" + string(data), err
}

// String keeps the secret out of any message that prints a request.
func (UserData) String() string { return "(user data)" }
