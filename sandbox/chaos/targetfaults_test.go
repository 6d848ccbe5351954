package chaos_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

const firstRequestLimit = 20 * time.Second

func (r *rig) stopCalicoEtcd(f fault) error {
	defer r.claim(f, "calico-etcd")()
	r.CalicoEtcd.Server.Kill()
	time.Sleep(f.lasting)
	return errors.Join(r.CalicoEtcd.Server.Restart(), r.await(r.CalicoEtcd.WaitReady))
}

// outage either refuses requests, or applies them and loses the replies.
type outage struct {
	status    int
	dropReply bool
	// met is rung by each request.
	met notify.Bell
}

func (f fault) outage() *outage {
	if f.pick%2 == 0 {
		return &outage{status: http.StatusServiceUnavailable, met: notify.NewBell()}
	}
	return &outage{dropReply: true, met: notify.NewBell()}
}

// last times an outage from its first request, as GCE and git get few.
func (o *outage) last(f fault) error {
	select {
	case <-o.met:
		time.Sleep(f.lasting)
		return nil
	case <-time.After(firstRequestLimit):
		return errNoEffect
	}
}

func simulatorOutage(name string) func(*rig, fault) error {
	return func(r *rig, f fault) error {
		defer r.claim(f, name)()
		o := f.outage()
		r.outages.Store(name, o)
		defer r.outages.Delete(name)
		return o.last(f)
	}
}

// meetOutage returns what a request to a simulator meets now.
func (r *rig) meetOutage(name string) (status int, dropReply bool) {
	current, _ := r.outages.Load(name)
	o, isOut := current.(*outage)
	if !isOut {
		return 0, false
	}
	o.met.Ring()
	return o.status, o.dropReply
}

func (r *rig) gitOutage(f fault) error {
	defer r.claim(f, "git")()
	o := f.outage()
	r.git.Intercept(func(w http.ResponseWriter, request *http.Request, next http.Handler) {
		if o.dropReply {
			if !gittest.IsPush(request) {
				next.ServeHTTP(w, request)
				return
			}
			next.ServeHTTP(httptest.NewRecorder(), request)
		}
		o.met.Ring()
		gittest.Down(w, request, next)
	})
	defer r.git.Intercept(nil)
	return o.last(f)
}
