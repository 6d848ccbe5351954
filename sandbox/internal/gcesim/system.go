package gcesim

import (
	"context"
	"regexp"
	"strings"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/guest"
)

var versionSuffix = regexp.MustCompile(`v\d+-\d+-\d+$`)

// system is the guest of one instance, across its boots.
type system struct {
	holdBoot <-chan struct{}
	disk     guest.State
	// powerOff and stopped belong to the latest boot.
	powerOff context.CancelFunc
	stopped  <-chan struct{}
}

// boot starts the guest of vm, after stopping its earlier run. It needs mu.
func (c *Cloud) boot(vm *instance) {
	s := vm.system
	if s == nil {
		return
	}
	if s.powerOff != nil {
		s.powerOff()
	}
	opts := guest.Options{
		UserData:       []byte(vm.UserData),
		KubeletVersion: kubeletVersion(vm.Image),
		Address:        vm.address,
		Log:            c.opts.Log,
		State:          &s.disk,
	}
	ctx, powerOff := context.WithCancel(c.lifetime)
	earlier, stopped := s.stopped, make(chan struct{})
	s.powerOff = powerOff
	started := c.spawn(func() {
		defer close(stopped)
		if earlier != nil {
			<-earlier // The disk serves one run at a time.
		}
		if !await(ctx, s.holdBoot) {
			return
		}
		if err := guest.Run(ctx, opts); err != nil {
			c.opts.Log.Printf("%s: the guest gave up: %v", vm.Name, err)
		}
	})
	if started {
		s.stopped = stopped
	}
}

// halt stops a guest, if there is one. It needs mu, and releases it to wait.
func (c *Cloud) halt(s *system) {
	if s == nil || s.stopped == nil {
		return
	}
	s.powerOff()
	stopped := s.stopped
	c.mu.Unlock()
	defer c.mu.Lock()
	<-stopped
}

// kubeletVersion is empty for an image whose name does not end in a version.
func kubeletVersion(image string) string {
	return strings.ReplaceAll(versionSuffix.FindString(image), "-", ".")
}
