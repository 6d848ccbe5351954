// Package textfile reads passwords, keys and certificates as people save them.
package textfile

import (
	"bytes"
	"os"
)

// Read returns a file's text, cleaned.
func Read(name string) ([]byte, error) {
	content, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return Clean(content), nil
}

// Clean returns a text without what an editor or a paste may have added: a byte
// order mark, carriage returns, and spaces around a line or the whole.
func Clean(content []byte) []byte {
	text := make([]byte, 0, len(content)+1)
	for line := range bytes.Lines(bytes.TrimPrefix(content, []byte("\ufeff"))) {
		text = append(append(text, bytes.TrimSpace(line)...), '\n')
	}
	return bytes.TrimSpace(text)
}
