package credentials_test

import (
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/brokerauth/credentials"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

var greeter = credentials.Options{Services: []string{"greeter"}}

func rotation(names ...string) credentials.Options {
	return credentials.Options{Services: greeter.Services, Rotate: names}
}

func (s site) install() { Must(s.t, s.generate(greeter, nil)) }

func TestNextRunMendsACrashAtAnyWrite(t *testing.T) {
	t.Parallel()
	errCrash := errors.New("crash")
	for name, c := range map[string]struct {
		prepare func(site)
		options credentials.Options
		writes  int
	}{
		"install":                {func(site) {}, greeter, 11},
		"passwords":              {site.install, rotation("greeter", "operator"), 3},
		"authority":              {site.install, rotation("nats-ca"), 11},
		"adoption":               {func(s site) { s.storeV1() }, greeter, 3},
		"an adopted authority's": {func(s site) { s.storeV1() }, rotation("nats-ca"), 10},
	} {
		t.Run(name, func(t *testing.T) {
			for allowed := range c.writes {
				s, writes := newSite(t), 0
				c.prepare(s)
				err := s.generate(c.options, func(request *http.Request) error {
					if request.Method != http.MethodGet {
						if writes++; writes > allowed {
							return errCrash
						}
					}
					return nil
				})
				if !errors.Is(err, errCrash) {
					t.Fatalf("after %d writes: %v", allowed, err)
				}
				crashed := s.stored()
				s.install()
				s.expectSound()
				mended := s.stored()
				for path, value := range crashed {
					if (strings.HasSuffix(path, "/password") || strings.HasPrefix(path, "nats-ca/")) && mended[path] != value {
						t.Errorf("after %d writes, the next run replaced %s", allowed, path)
					}
				}
			}
		})
	}
}

// A whole run takes place before each request of another in turn.
func TestOvertakenRunLeavesNoDisagreement(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		prepare      func(site)
		slow, second credentials.Options
	}{
		"two installs":    {func(site) {}, greeter, greeter},
		"two passwords":   {site.install, rotation("greeter"), rotation("greeter")},
		"a new password":  {site.install, greeter, rotation("annotator")},
		"a new authority": {site.install, credentials.Options{Rotate: []string{"nats-server"}}, rotation("nats-ca")},
	} {
		t.Run(name, func(t *testing.T) {
			for at := 1; ; at++ {
				s, requests := newSite(t), 0
				c.prepare(s)
				Must(t, s.generate(c.slow, func(*http.Request) error {
					if requests++; requests == at {
						return s.generate(c.second, nil)
					}
					return nil
				}))
				s.expectSound()
				if requests < at {
					return
				}
			}
		})
	}
}

func TestRunsAtOnceAgree(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var runs sync.WaitGroup
	for range 3 {
		runs.Go(func() {
			if err := s.generate(rotation("greeter"), nil); err != nil {
				t.Error(err)
			}
		})
	}
	runs.Wait()
	s.expectSound()
}
