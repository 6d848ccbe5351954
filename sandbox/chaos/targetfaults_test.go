package chaos_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
)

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
	// met is set by the first request.
	met atomic.Bool
}

func (f fault) outage() *outage {
	if f.pick%2 == 0 {
		return &outage{status: http.StatusServiceUnavailable}
	}
	return &outage{dropReply: true}
}

func simulatorOutage(name string) func(*rig, fault) error {
	return func(r *rig, f fault) error {
		defer r.claim(f, name)()
		o := f.outage()
		r.outages.Store(name, o)
		defer r.outages.Delete(name)
		time.Sleep(f.lasting)
		return effect(o.met.Load(), nil)
	}
}

// meetOutage returns what a request to a simulator meets now.
func (r *rig) meetOutage(name string) (status int, dropReply bool) {
	current, _ := r.outages.Load(name)
	o, isOut := current.(*outage)
	if !isOut {
		return 0, false
	}
	o.met.Store(true)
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
		o.met.Store(true)
		gittest.Down(w, request, next)
	})
	defer r.git.Intercept(nil)
	time.Sleep(f.lasting)
	return effect(o.met.Load(), nil)
}
