package avisim_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestLifeOfAnObject(t *testing.T) {
	r := newRig(t)
	created := r.post("pool", named("p", `"description":"d"`, list("servers", server("10.0.0.1", 80))))
	created.want(201, `"hostname":"10.0.0.1"`, `"ratio":1`, "#Default-Cloud")
	pool := "/api/pool/" + created.at("uuid")
	equal(t, r.get(pool).at("url"), "https://controller.invalid"+pool)
	equal(t, r.get(pool+"?include_name").at("url"), "https://controller.invalid"+pool+"#p")
	r.post("pool", named("p")).want(409)

	r.do("PUT", pool, created.body).want(200)
	r.do("PUT", pool, created.body).want(412)
	equal(t, r.do("PUT", pool, named("renamed")).want(200).at("description"), "")
	r.create("pool", named("p"))
	r.do("PUT", pool, named("p")).want(409)

	group := r.create("poolgroup", named("g", `"members":[{"pool_ref":"`+pool+`"}]`))
	r.do("DELETE", pool, "").want(403, "object is referred by", "PoolGroup g")
	r.do("PUT", group, named("g")).want(200)
	r.do("DELETE", pool, "").want(204)
	r.do("DELETE", pool, "").want(404)
	r.do("PUT", pool, named("renamed")).want(404)
	r.wantViolations(0)
}

func TestEveryFormOfReference(t *testing.T) {
	r := newRig(t)
	pool := r.post("pool", named("a b&%")).want(201)
	for i, form := range []string{
		pool.at("url"), "/api/pool/" + pool.at("uuid"), "/api/pool/?name=a+b%26%25", "/api/pool?name=a%20b%26%25",
	} {
		group := r.post("poolgroup", named(fmt.Sprint("g", i), `"members":[{"pool_ref":"`+form+`"}]`)).want(201)
		equal(t, group.at("members", 0, "pool_ref"), pool.at("url"))
	}
}

func TestPatchOperations(t *testing.T) {
	r := newRig(t)
	pool := r.create("pool", named("p", list("servers", server("10.0.0.1", 80))))
	r.do("PATCH", pool, `{"add":{`+list("servers", server("10.0.0.2", 80))+`}}`).want(200, "10.0.0.1", "10.0.0.2")
	left := r.do("PATCH", pool, `{"delete":{`+list("servers", server("10.0.0.1", 80))+`}}`).want(200)
	equal(t, left.at("servers", 0, "hostname"), "10.0.0.2")
	r.do("PATCH", pool, `{"replace":{"enabled":false}}`).want(200, `"enabled":false`, "10.0.0.2")
	r.do("PATCH", pool, `{"enabled":true}`).want(400)
}

func TestPagingAndFilters(t *testing.T) {
	r := newRig(t)
	var pool string
	for i := range 30 {
		pool = r.create("pool", named(fmt.Sprint("p", i), fmt.Sprintf(`"created_by":"c%d"`, i%3)))
	}
	group := r.create("poolgroup", named("g", `"members":[{"pool_ref":"`+pool+`"}]`))

	next, ok := strings.CutPrefix(r.get("/api/pool?fields=created_by").at("next"), "https://controller.invalid")
	equal(t, ok, true)
	last := r.get(next).want(200, `"count":30`, "created_by")
	equal(t, []string{last.at("results", 0, "name"), last.at("results", 0, "enabled"), last.at("next")}, []string{"p25", "", ""})

	selector := func(path string) string { return strings.Replace(strings.TrimPrefix(path, "/api/"), "/", ":", 1) }
	for query, count := range map[string]string{
		"pool?name=p1":                                "1",
		"pool?name=none":                              "0",
		"pool?name.contains=p1":                       "11",
		"pool?name.in=p1,p2,none":                     "2",
		"pool?name.in=p1,p2&created_by=c1":            "1",
		"pool?created_by=c":                           "0",
		"pool?cloud_ref.name=Default-Cloud":           "30",
		"pool?cloud_ref.name=other":                   "0",
		"pool?referred_by=" + selector(group):         "1",
		"poolgroup?refers_to=" + selector(pool):       "1",
		"poolgroup?refers_to=pool:gone":               "0",
		"pool?name=p1&referred_by=" + selector(group): "0",
	} {
		if got := r.get("/api/" + query).want(200).at("count"); got != count {
			t.Errorf("%s: count = %s, want %s", query, got, count)
		}
	}
	r.wantViolations(0)

	bad := []string{"pool?page_size=201", "pool?page_size=0", "pool?page=0", "pool?colour=red", "pool?refers_to=x", "vsvip?created_by=c"}
	for _, query := range bad {
		r.get("/api/" + query).want(400)
	}
	r.wantViolations(len(bad))
}

func TestCertificates(t *testing.T) {
	const kind = "sslkeyandcertificate"
	r := newRig(t)
	a, b := newKeyPair(t, "a"), newKeyPair(t, "", "b")
	cert := r.create(kind, a.named("c"))
	r.do("PUT", cert, r.get(cert).want(200, `"key":"<sensitive>"`).body).want(200)
	r.do("PUT", cert, keyPair{cert: a.cert}.named("c")).want(200)
	r.do("PUT", cert, keyPair{b.cert, "<sensitive>"}.named("c")).want(400, "does not match")
	r.do("PUT", cert, b.named("c")).want(200)

	r.post(kind, keyPair{a.cert, b.key}.named("d")).want(400, "does not match")
	r.post(kind, keyPair{cert: a.cert}.named("d")).want(400)
	r.post(kind, keyPair{"junk", a.key}.named("d")).want(400, "Invalid certificate")
	r.post(kind, newKeyPair(t, "").named("d")).want(500)
	r.create(kind, named("ca", `"type":"SSL_CERTIFICATE_TYPE_CA"`, fmt.Sprintf(`"certificate":{"certificate":%q}`, a.cert)))
	r.wantViolations(0)
}

func TestAddresses(t *testing.T) {
	r := newRig(t)
	fixed := func(name, address string) string { return vsvip(name, `"ip_address":`+v4(address)) }
	first := r.create("vsvip", fixed("first", firstVIP))
	dual := r.create("vsvip", vsvip("dual", `"auto_allocate_ip_type":"V4_V6"`))
	r.do("PUT", dual, vsvip("dual", `"auto_allocate_ip_type":"V4_V6"`)).want(200, `"10.100.0.2"`, `"fd00:100::1"`)
	equal(t, r.post("vsvip", vsvip("six", `"auto_allocate_ip_type":"V6_ONLY"`)).want(201, "fd00:100::2").at("vip", 0, "ip_address"), "")

	r.post("vsvip", fixed("x", firstVIP)).want(400, "already in use")
	r.post("vsvip", fixed("x", "10.101.0.1")).want(400, "outside")
	r.SetAddressLimit(2)
	r.post("vsvip", vsvip("x")).want(400, "No available free IPs")
	r.do("PUT", first, r.get(first).body).want(200)
	r.wantViolations(0)

	r.do("PUT", first, fixed("first", "10.100.0.99")).want(400, "cannot be changed")
	r.do("DELETE", first, "").want(204)
	r.post("vsvip", vsvip("x", `"auto_allocate_ip_type":"V4_V6"`)).want(400, "No available free IPs")
	r.create("vsvip", fixed("x", firstVIP))
}

func TestAdministratorObeysTheRulesUnseen(t *testing.T) {
	r := newRig(t)
	pool := r.create("pool", named("p", `"description":"d"`))
	before := r.get(pool)
	r.ResetRequests()

	must(t, r.Create("admin", "poolgroup", named("g", list("members", "{"+ref("pool_ref", "pool", "p")+"}"))))
	wantError(t, r.Create("admin", "pool", named("p")), "already exists")
	wantError(t, r.Create("nobody", "pool", named("q")), "unknown tenant")
	wantError(t, r.Delete("pool", "p"), "referred by")
	wantError(t, r.Patch("pool", "p", "{"+ref("vrf_ref", "vrfcontext", "gone")+"}"), "VrfContext object not found")
	wantError(t, r.Patch("pool", "p", `{"name":null}`), "name must be")
	must(t, r.Patch("pool", "p", `{"description":null,"enabled":false}`))
	must(t, r.Patch("serviceenginegroup", "Default-Group", `{"labels":[{"key":"clustername","value":"other"}]}`))
	must(t, r.Delete("poolgroup", "g"))
	equal(t, r.Names("pool"), []string{"p"})
	equal(t, r.Inventory(), []string{"admin/pool/p"})
	equal(t, len(r.Requests()), 0)
	r.wantViolations(0)

	body, _ := r.Get("pool", "p")
	equal(t, r.get(pool+"?include_name").want(200, string(body), `"enabled":false`).at("description"), "")
	r.get("/api/serviceenginegroup").want(200, `"value":"other"`)
	r.do("PUT", pool, before.body).want(412)
}
