package avisim_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
)

func TestStartRefusesBadOptions(t *testing.T) {
	dir := t.TempDir()
	for want, opts := range map[string]avisim.Options{
		"needs a directory": {},
		"not a loopback":    {Dir: dir, Addr: "no-port"},
		"not a version":     {Dir: dir, Version: "30"},
		"no swagger files":  {Dir: dir, SchemaDir: dir},
	} {
		_, err := avisim.Start(opts)
		wantError(t, err, want)
	}
}

func TestLogin(t *testing.T) {
	r := newRig(t)
	reply := r.logIn("token", r.Token()).want(200)
	equal(t, reply.at("version", "Version"), "30.2.1")
	equal(t, strings.Count(strings.Join(reply.header.Values("Set-Cookie"), ""), "Secure"), 3)
	equal(t, len(r.get("/api/pool").want(200).header.Values("Set-Cookie")), 2)
	r.with("Content-Type", "application/x-www-form-urlencoded").do("POST", "/login", "username=admin&password="+r.Password()).want(200)

	old := r.Password()
	r.SetPassword("new")
	r.logIn("password", old).want(401, "Invalid credentials")
	r.logIn("token", "").want(401)
	r.get("/api/pool").want(200)
	r.ExpireSessions()
	r.get("/api/pool").want(401)
	r.get("/api/cluster/status").want(200)
	basic := r.with("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("admin:new")))
	basic.create("pool", named("p"))
	r.logIn("password", "new").want(200)
	r.do("POST", "/logout", "").want(200)
	r.get("/api/pool").want(401)
	r.wantViolations(0)
}

func TestUserTokens(t *testing.T) {
	r := newRig(t)
	issued := r.post("user-token", `{"hours":1}`).want(200)
	r.get("/api/user-token").want(200, issued.at("uuid"))
	r.logIn("token", issued.at("token")).want(200)
	r.do("DELETE", "/api/user-token/"+issued.at("uuid"), "").want(204)
	r.logIn("token", issued.at("token")).want(401)
}

func TestHeadersOfAWrite(t *testing.T) {
	for _, c := range []struct {
		header, value      string
		status, violations int
	}{
		{"X-CSRFToken", "stale", 401, 0},
		{"Referer", "", 401, 1},
		{"Referer", "https://controller.invalid", 401, 1},
		{"Content-Type", "text/plain", 415, 1},
		{"X-Avi-Version", "", 400, 1},
		{"X-Avi-Version", "30.10.1", 400, 0},
		{"X-Avi-Version", "22.1.3", 201, 0},
		{"X-Avi-Tenant", "nobody", 403, 0},
		{"X-Avi-Tenant", "*", 400, 1},
		{"X-Avi-Tenant-UUID", "admin", 201, 0},
	} {
		t.Run(c.header+"="+c.value, func(t *testing.T) {
			r := newRig(t)
			reply := r.with(c.header, c.value).post("pool", named("p")).want(c.status)
			equal(t, strings.HasPrefix(reply.body, "CSRF Failed"), c.status == 401)
			equal(t, len(r.Inventory()) == 1, c.status == 201)
			r.wantViolations(c.violations)
		})
	}
}

func TestDiscovery(t *testing.T) {
	r := newRigWith(t, avisim.Options{Rate: -1, Version: "31.1.2", Licence: "BASIC"})
	equal(t, r.with("X-Avi-Version", "").get("/api/initial-data").want(200).at("version", "Version"), "31.1.2")
	equal(t, r.get("/api/systemconfiguration").want(200).at("default_license_tier"), "BASIC")
	r.wantViolations(0)

	r.create("vsvip", vsvip("vip"))
	r.post("virtualservice", named("vs", onVIP, port80, asL4)).want(400, "BASIC licence")
	r.create("virtualservice", named("vs", onVIP, port80, asL4, ref("network_profile_ref", "networkprofile", "System-TCP-Fast-Path")))
}

func TestTenantsShareOnlyInfrastructure(t *testing.T) {
	admin := newRig(t)
	admin.AddTenant("team")
	team := admin.with("X-Avi-Tenant", "team")
	pool := team.create("pool", named("p", `"health_monitor_refs":["/api/healthmonitor?name=System-TCP"]`))
	admin.get(pool).want(404)
	admin.get("/api/pool").want(200, `"count":0`)
	admin.post("poolgroup", named("g", `"members":[{"pool_ref":"`+pool+`"}]`)).want(404)
	admin.create("pool", named("p"))
	admin.with("X-Avi-Tenant", "*").get("/api/pool").want(200, `"count":2`)
	equal(t, admin.Inventory(), []string{"admin/pool/p", "team/pool/p"})

	vrf := team.get("/api/vrfcontext?name=global").want(200).at("results", 0, "uuid")
	team.do("PUT", "/api/vrfcontext/"+vrf, named("global")).want(403)
	team.post("pool", named("q", ref("tenant_ref", "tenant", "admin"))).want(400, "tenant_ref")
}

func TestPastTheBurstGets429(t *testing.T) {
	// The login took the only turn of this hour, so one waits and one is refused.
	r := newRigWith(t, avisim.Options{Rate: 1.0 / 3600, Burst: 1})
	replies := make(chan response, 2)
	for range 2 {
		go func() {
			reply, _ := r.try("GET", "/api/pool", "")
			replies <- reply
		}()
	}
	(<-replies).want(429)
	r.Stop()
	equal(t, (<-replies).status, 0)
}
