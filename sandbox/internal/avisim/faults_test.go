package avisim_test

import (
	"fmt"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
)

func TestRequestsAreDescribed(t *testing.T) {
	r := newRig(t)
	pool := r.create("pool", named("p"))
	r.get("/api/pool?name=p")
	r.do("DELETE", pool, "")
	r.get(pool)
	var got []string
	for _, q := range r.Requests() {
		got = append(got, fmt.Sprintf("%s %s/%s/%s?%s %d write=%t list=%t",
			q.Method, q.Tenant, q.Kind, q.Name, q.Query.Encode(), q.Status, q.IsWrite(), q.IsList()))
	}
	equal(t, got, []string{
		"POST admin/login/? 200 write=false list=false",
		"POST admin/pool/p? 201 write=true list=false",
		"GET admin/pool/?name=p 200 write=false list=true",
		"DELETE admin/pool/p? 204 write=true list=false",
		"GET admin/pool/? 404 write=false list=false",
	})
}

func TestIntercept(t *testing.T) {
	r := newRig(t)
	seenAfter := make(chan []string, 1)
	r.Intercept(func(q avisim.Request) avisim.Fault {
		switch q.Name {
		case "refused":
			return avisim.Fault{Status: 503, Body: "down", RetryAfter: "7"}
		case "raced":
			_ = r.Create("admin", "pool", named("raced")) // The 409 shows that it worked.
			return avisim.Fault{}
		}
		return avisim.Fault{DropReply: true, After: func() { seenAfter <- r.Names("pool") }}
	})
	equal(t, r.post("pool", named("refused")).want(503, "down").header.Get("Retry-After"), "7")
	r.post("pool", named("raced")).want(409)
	if _, err := r.try("POST", "/api/pool", named("lost")); err == nil {
		t.Error("the dropped reply arrived")
	}
	equal(t, <-seenAfter, []string{"lost", "raced"})
	r.Intercept(nil)
	r.create("pool", named("refused"))
}

func TestFaultsFromAShell(t *testing.T) {
	r := newRig(t)
	r.do("POST", "/sim/fault", `{"method":"POST","kind":"pool","status":403,"body":"upgrade","count":2}`).want(204)
	r.get("/api/pool").want(200)
	r.create("poolgroup", named("g"))
	r.post("pool", named("p")).want(403, "upgrade")
	r.post("pool", named("p")).want(403)
	r.create("pool", named("p"))

	r.do("POST", "/sim/fault", `{"status":503}`).want(204)
	r.get("/api/pool").want(503)
	r.get("/api/cluster/status").want(503)
	r.do("DELETE", "/sim/fault", "").want(204)
	for _, bad := range []string{`{}`, `{"status":7}`, `{"status":500,"count":-1}`, `{"status":500,"knid":"pool"}`} {
		r.do("POST", "/sim/fault", bad).want(400)
	}
	r.get("/api/pool").want(200)
}
