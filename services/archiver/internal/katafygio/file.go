package katafygio

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
)

const defaultFile = "/etc/katafygio/katafygio.yaml"

func (c *Compatibility) findFile(search bool) (name string, content []byte, err error) {
	if c.configFile != "" && c.configFile != defaultFile {
		content, err = os.ReadFile(c.configFile)
		return c.configFile, content, err
	}
	if !search && c.configFile == "" {
		return "", nil, nil
	}
	home, _ := os.UserHomeDir() // Without one, the current directory is tried twice.
	for _, dir := range []string{filepath.Dir(defaultFile), home, "."} {
		for _, file := range []string{"katafygio.yaml", "katafygio.yml"} {
			name = filepath.Join(dir, file)
			if content, err = os.ReadFile(name); !errors.Is(err, fs.ErrNotExist) {
				return name, content, err
			}
		}
	}
	return "", nil, nil
}

// fillFromFile takes any of our flags as a key, not only katafygio's.
func (c *Compatibility) fillFromFile(flags *pflag.FlagSet, search bool) error {
	name, content, err := c.findFile(search)
	if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(content, &document); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(document.Content) == 0 || document.Content[0].Tag == "!!null" {
		return nil
	}
	if document.Content[0].Kind != yaml.MappingNode {
		return fmt.Errorf("%s must hold lines of the form \"setting: value\"", name)
	}
	// The last of two entries wins, as in katafygio.
	for _, pair := range slices.Backward(slices.Collect(slices.Chunk(document.Content[0].Content, 2))) {
		key := strings.ReplaceAll(strings.ToLower(strings.TrimSpace(pair[0].Value)), "_", "-")
		if flags.Lookup(key) == nil {
			c.Warnings = append(c.Warnings, fmt.Sprintf("%s, line %d: ignoring the unknown setting %q", name, pair[0].Line, key))
			continue
		}
		if err := fillFromNode(flags, key, pair[1]); err != nil {
			return fmt.Errorf("%s, line %d: %s: %w", name, pair[0].Line, key, err)
		}
	}
	return nil
}

func fillFromNode(flags *pflag.FlagSet, key string, node *yaml.Node) error {
	var (
		text string
		list []string
	)
	if node.Decode(&text) != nil && node.Decode(&list) != nil {
		return errors.New("it must be a value, or a list of values")
	}
	return fill(flags, key, text, list)
}
