package avisim_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/avisim"
)

// rig is a Controller and a logged-in client.
type rig struct {
	*avisim.Controller
	t      *testing.T
	client *http.Client
	header http.Header
}

func newRig(t *testing.T) *rig { return newRigWith(t, avisim.Options{Rate: -1}) }

func newRigWith(t *testing.T, opts avisim.Options) *rig {
	t.Helper()
	opts.Dir = t.TempDir()
	c, err := avisim.Start(opts)
	must(t, err)
	t.Cleanup(c.Stop)
	ca, err := os.ReadFile(c.CAFile())
	must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	jar, err := cookiejar.New(nil)
	must(t, err)
	r := &rig{
		Controller: c, t: t,
		client: &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}},
		header: http.Header{"Content-Type": {"application/json"}, "X-Avi-Version": {"30.2.1"}, "Referer": {"https://" + c.Addr()}},
	}
	r.logIn("password", c.Password()).want(200)
	return r
}

func (r *rig) logIn(field, secret string) response {
	r.t.Helper()
	return r.do("POST", "/login", fmt.Sprintf(`{"username":"admin",%q:%q}`, field, secret))
}

// with returns a client that sends another value for a header, or none.
func (r *rig) with(name, value string) *rig {
	other := *r
	other.header = r.header.Clone()
	if other.header.Del(name); value != "" {
		other.header.Set(name, value)
	}
	return &other
}

func (r *rig) try(method, path, body string) (response, error) {
	request, err := http.NewRequestWithContext(r.t.Context(), method, "https://"+r.Addr()+path, strings.NewReader(body))
	if err != nil {
		return response{}, err
	}
	request.Header = r.header.Clone()
	reply, err := r.client.Do(request)
	if err != nil {
		return response{}, err
	}
	data, err := io.ReadAll(reply.Body)
	_ = reply.Body.Close()
	for _, cookie := range reply.Cookies() {
		if cookie.Name == "csrftoken" {
			r.header.Set("X-CSRFToken", cookie.Value)
		}
	}
	return response{r.t, reply.StatusCode, reply.Header, string(data)}, err
}

func (r *rig) do(method, path, body string) response {
	r.t.Helper()
	reply, err := r.try(method, path, body)
	must(r.t, err)
	return reply
}

func (r *rig) get(path string) response {
	r.t.Helper()
	return r.do("GET", path, "")
}

func (r *rig) post(kind, body string) response {
	r.t.Helper()
	return r.do("POST", "/api/"+kind, body)
}

// create returns the path of a new object.
func (r *rig) create(kind, body string) string {
	r.t.Helper()
	return "/api/" + kind + "/" + r.post(kind, body).want(201).at("uuid")
}

func (r *rig) wantViolations(n int) {
	r.t.Helper()
	if got := r.Violations(); len(got) != n {
		r.t.Errorf("violations = %q, want %d", got, n)
	}
}

type response struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (r response) want(status int, fragments ...string) response {
	r.t.Helper()
	if r.status != status {
		r.t.Fatalf("status = %d, want %d: %.500s", r.status, status, r.body)
	}
	for _, fragment := range fragments {
		if !strings.Contains(r.body, fragment) {
			r.t.Fatalf("the reply lacks %q: %.1000s", fragment, r.body)
		}
	}
	return r
}

// at returns the value at a path of field names and indexes, or "".
func (r response) at(path ...any) string {
	r.t.Helper()
	var value any
	must(r.t, json.Unmarshal([]byte(r.body), &value))
	for _, step := range path {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[step.(string)]
		case []any:
			value = parent[step.(int)]
		}
	}
	if value == nil {
		return ""
	}
	return fmt.Sprint(value)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Errorf("error = %v, want one with %q", err, fragment)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

// named writes an object from its name and the JSON of its other fields.
func named(name string, fields ...string) string {
	return "{" + strings.Join(append([]string{fmt.Sprintf(`"name":%q`, name)}, fields...), ",") + "}"
}

func ref(field, kind, name string) string {
	return fmt.Sprintf(`%q:"/api/%s/?name=%s"`, field, kind, name)
}

func list(field string, items ...string) string {
	return fmt.Sprintf(`%q:[%s]`, field, strings.Join(items, ","))
}

func repeated(n int, item func(int) string) []string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return items
}

func v4(address string) string { return fmt.Sprintf(`{"addr":%q,"type":"V4"}`, address) }

func server(address string, port int) string {
	return fmt.Sprintf(`{"ip":%s,"port":%d}`, v4(address), port)
}

func vsvip(name string, vipFields ...string) string {
	return named(name, list("vip", "{"+strings.Join(append(vipFields, `"vip_id":"0","auto_allocate_ip":true`), ",")+"}"))
}

func child(name, parent, host string, fields ...string) string {
	return named(name, append(fields, `"type":"VS_TYPE_VH_CHILD"`, enhanced, ref("vh_parent_vs_ref", "virtualservice", parent),
		`"vh_matches":[{"host":"`+host+`","rules":[{"name":"all","matches":{`+path("BEGINS_WITH", "/")+`}}]}]`)...)
}

func path(criterion string, values ...string) string {
	return fmt.Sprintf(`"path":{"match_criteria":%q,"match_str":["%s"]}`, criterion, strings.Join(values, `","`))
}

func httpRule(index int, match, action string) string {
	return fmt.Sprintf(`{"name":"rule-%d","index":%d,"enable":true,"match":{%s},%s}`, index, index, match, action)
}

func httpRules(rules ...string) string {
	return `"http_request_policy":{` + list("rules", rules...) + "}"
}

func httpPolicy(index int, name string) string {
	return fmt.Sprintf(`{"index":%d,%s}`, index, ref("http_policy_set_ref", "httppolicyset", name))
}

func toPool(name string) string {
	return `"switching_action":{"action":"HTTP_SWITCHING_SELECT_POOL",` + ref("pool_ref", "pool", name) + "}"
}

func certificates(names ...string) string {
	return list("ssl_key_and_certificate_refs", repeated(len(names), func(i int) string {
		return `"/api/sslkeyandcertificate/?name=` + names[i] + `"`
	})...)
}

const (
	enhanced  = `"vh_type":"VS_TYPE_VH_ENHANCED"`
	asParent  = `"type":"VS_TYPE_VH_PARENT",` + enhanced
	asL4      = `"application_profile_ref":"/api/applicationprofile/?name=System-L4-Application"`
	onVIP     = `"vsvip_ref":"/api/vsvip/?name=vip"`
	port80    = `"services":[{"port":80}]`
	bothPorts = `"services":[{"port":80},{"port":443,"enable_ssl":true}]`
	udp       = `"override_network_profile_ref":"/api/networkprofile/?name=System-UDP-Fast-Path"`
	firstVIP  = "10.100.0.1"
)

type keyPair struct{ cert, key string }

func newKeyPair(t *testing.T, commonName string, altNames ...string) keyPair {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: commonName}, DNSNames: altNames}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	must(t, err)
	return keyPair{
		cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})),
		key:  string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER})),
	}
}

func (p keyPair) named(name string) string {
	return named(name, fmt.Sprintf(`"certificate":{"certificate":%q},"key":%q`, p.cert, p.key))
}
