package gitstore

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"strings"
)

// batch is a git command that answers one question after another, in fields that end in NUL.
type batch struct {
	ctx  context.Context
	git  git
	args []string

	child     *child
	questions io.WriteCloser
	answers   *bufio.Reader
}

// ask starts the command if need be, and returns the answer's fields.
func (b *batch) ask(question string, count int) (fields []string, err error) {
	if b.child == nil {
		c := b.git.command(b.ctx, b.args...)
		questions, answers, err := c.pipes()
		if err != nil {
			return nil, err
		}
		b.child, b.questions, b.answers = c, questions, bufio.NewReader(answers)
	}
	for _, err = io.WriteString(b.questions, question+"\x00"); err == nil && len(fields) < count; {
		var field string
		field, err = b.answers.ReadString(0)
		fields = append(fields, strings.TrimSuffix(field, "\x00"))
	}
	if err != nil {
		return nil, cmp.Or(b.close(), err)
	}
	return fields, nil
}

func (b *batch) close() error {
	c := b.child
	if b.child = nil; c == nil {
		return nil
	}
	_ = b.questions.Close()
	if err := c.finish(c.Wait()); c.ProcessState.ExitCode() != 1 { // That only means that nothing matched.
		return err
	}
	return nil
}
