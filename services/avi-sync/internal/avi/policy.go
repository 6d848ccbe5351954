package avi

import "encoding/json"

// L4Policy selects a pool for each connection.
type L4Policy struct {
	Meta
	CreatedBy   string        `json:"created_by"`
	Connections Rules[L4Rule] `json:"l4_connection_policy"`
}

// HTTPPolicy selects a pool, or answers, for each request.
type HTTPPolicy struct {
	Meta
	CreatedBy string          `json:"created_by"`
	Requests  Rules[HTTPRule] `json:"http_request_policy"`
}

// Rules are tried in the order of their indexes, until one matches.
type Rules[Rule L4Rule | HTTPRule] struct {
	Rules []Rule `json:"rules"`
}

// RuleHeader is what every rule has.
type RuleHeader struct {
	Name    string `json:"name"`
	Index   int    `json:"index"`
	Enabled bool   `json:"enable"`
}

// The criteria of matches.
const (
	IsIn             = "IS_IN"
	Equals           = "EQUALS"
	BeginsWith       = "BEGINS_WITH"
	DoesNotBeginWith = "DOES_NOT_BEGIN_WITH"
)

// L4Rule sends a port's connections to a pool.
type L4Rule struct {
	RuleHeader
	Match  L4Match  `json:"match"`
	Action L4Action `json:"action"`
}

// L4Match holds if all of its parts do.
type L4Match struct {
	Port     PortMatch     `json:"port"`
	Protocol ProtocolMatch `json:"protocol"`
	Client   ClientMatch   `json:"client_ip,omitzero"`
}

// PortMatch tests the port that the client connected to.
type PortMatch struct {
	Criterion string  `json:"match_criteria"`
	Ports     []int32 `json:"ports"`
}

// ProtocolMatch tests the transport protocol.
type ProtocolMatch struct {
	Criterion string `json:"match_criteria"`
	Protocol  string `json:"protocol"`
}

// ClientMatch tests the client's address.
type ClientMatch struct {
	Criterion string   `json:"match_criteria"`
	Prefixes  []Prefix `json:"prefixes"`
}

// L4Action is what a rule does.
type L4Action struct {
	Select PoolSelection `json:"select_pool"`
}

// PoolSelection names a pool.
type PoolSelection struct {
	Type string `json:"action_type"`
	Pool Ref    `json:"pool_ref"`
}

// HTTPRule redirects a request, answers it or sends it to a pool.
type HTTPRule struct {
	RuleHeader
	Match    HTTPMatch `json:"match,omitzero"`
	Redirect Redirect  `json:"redirect_action,omitzero"`
	Switch   Switch    `json:"switching_action,omitzero"`

	// These are never set. They are here so that an edit which sets them shows.
	Rewrite json.RawMessage `json:"rewrite_url_action,omitempty"`
	Headers json.RawMessage `json:"hdr_action,omitempty"`
}

// HTTPMatch holds if all of its parts do.
type HTTPMatch struct {
	Path PathMatch `json:"path,omitzero"`
	Port PortMatch `json:"vs_port,omitzero"`

	// These are never set. They are here so that an edit which sets them shows.
	Client   json.RawMessage `json:"client_ip,omitempty"`
	Cookie   json.RawMessage `json:"cookie,omitempty"`
	Headers  json.RawMessage `json:"hdrs,omitempty"`
	Host     json.RawMessage `json:"host_hdr,omitempty"`
	Method   json.RawMessage `json:"method,omitempty"`
	Protocol json.RawMessage `json:"protocol,omitempty"`
	Query    json.RawMessage `json:"query,omitempty"`
}

// PathMatch tests the request's path.
type PathMatch struct {
	Criterion string   `json:"match_criteria"`
	Case      string   `json:"match_case"`
	Paths     []string `json:"match_str"`
}

// Redirect keeps the host, the path and the query.
type Redirect struct {
	Protocol string `json:"protocol"`
	Port     int32  `json:"port"`
	Status   string `json:"status_code"`
}

// Switch selects a pool, or answers with a status.
type Switch struct {
	Action string `json:"action"`
	Pool   Ref    `json:"pool_ref,omitzero"`
	Status string `json:"status_code,omitempty"`
}
