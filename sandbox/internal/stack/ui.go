package stack

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/proc"
)

var uiAddress = regexp.MustCompile(`http://\S+/\n`)

// ServeUI runs the web view on the stack and its archive until that stops, and returns its address.
func (s *Stack) ServeUI(ctx context.Context) (address string, err error) {
	spec := s.layout.Spec("ui", "switchyard", "ui", "--git-url", s.Archive)
	spec.Env = s.Infra.Env()
	if s.ui, err = proc.Start(spec); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	err = s.ui.WaitUntil(ctx, func(context.Context) error {
		if address = strings.TrimSpace(uiAddress.FindString(s.ui.Log())); address == "" {
			return errors.New("it has printed no address")
		}
		return nil
	})
	return address, err
}

// StopUI ends the web view, if it runs.
func (s *Stack) StopUI() {
	if s.ui == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), stopTimeout)
	defer cancel()
	_ = s.ui.Stop(ctx) // It removes its copy of the archive, unless it has died already.
	s.ui.Kill()
}
