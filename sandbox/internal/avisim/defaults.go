package avisim

// addDefaults fills in what a Controller would, so that an object never reads
// back as it was sent. Every value must be valid under the swagger files, since
// clients send them back.
func addDefaults(o *object, doc document) {
	if o.kind != kindTenant {
		doc.fill(document{"tenant_ref": refByName(kindTenant, o.tenant)})
	}
	if kinds[o.kind].inCloud {
		doc.fill(document{"cloud_ref": refByName(kindCloud, defaultCloud)})
	}
	switch o.kind {
	case kindPool:
		addPoolDefaults(doc)
	case kindPoolGroup:
		doc.fill(document{"min_servers": integer(0), "implicit_priority_labels": false})
		fillEach(doc.children("members"), document{"ratio": integer(1)})
	case kindL4PolicySet:
		doc.fill(document{"is_internal_policy": false})
		fillEach(doc.child("l4_connection_policy").children("rules"), document{"enable": true})
	case kindHTTPPolicySet:
		addHTTPPolicyDefaults(doc)
	case kindCertificate:
		doc.fill(document{
			"type": certificateForVS, "format": "SSL_PEM", "status": "SSL_CERTIFICATE_FINISHED",
			"certificate_base64": false, "key_base64": false,
		})
	case kindVRF:
		doc.fill(document{"system_default": false, "lldp_enable": true})
	case kindVsVip:
		doc.fill(document{"east_west_placement": false, "vrf_context_ref": refByName(kindVRF, globalVRF)})
		fillEach(doc.children("vip"), document{
			"enabled": true, "auto_allocate_ip": false, "auto_allocate_ip_type": "V4_ONLY", "auto_allocate_floating_ip": false,
		})
		fillEach(doc.children("dns_info"), document{"type": "DNS_RECORD_A", "algorithm": "DNS_RECORD_RESPONSE_CONSISTENT_HASH"})
	case kindVirtualService:
		addVirtualServiceDefaults(doc)
	}
}

func fillEach(docs []document, defaults document) {
	for _, doc := range docs {
		doc.fill(defaults)
	}
}

func addPoolDefaults(pool document) {
	pool.fill(document{
		"enabled":                  true,
		"default_server_port":      integer(80),
		"graceful_disable_timeout": integer(1),
		"connection_ramp_duration": integer(10),
		"inline_health_monitor":    true,
		"lb_algorithm":             "LB_ALGORITHM_LEAST_CONNECTIONS",
		"vrf_ref":                  refByName(kindVRF, globalVRF),
	})
	for _, server := range pool.children("servers") {
		server.fill(document{"enabled": true, "ratio": integer(1), "hostname": server.child("ip").text("addr")})
	}
}

func addHTTPPolicyDefaults(set document) {
	set.fill(document{"is_internal_policy": false})
	for _, rule := range set.child("http_request_policy").children("rules") {
		rule.fill(document{"enable": true})
		rule.child("redirect_action").fill(document{"keep_query": true, "status_code": "HTTP_REDIRECT_STATUS_CODE_302"})
		addMatchDefaults(rule.child("match"))
	}
}

func addMatchDefaults(match document) {
	match.child("path").fill(document{"match_case": "INSENSITIVE"})
	match.child("host_hdr").fill(document{"match_case": "INSENSITIVE"})
}

func addVirtualServiceDefaults(vs document) {
	vs.fill(document{
		"enabled":                 true,
		"traffic_enabled":         true,
		"east_west_placement":     false,
		"type":                    vsNormal,
		"vh_type":                 vhSNI,
		"weight":                  integer(1),
		"flow_dist":               "LOAD_AWARE",
		"analytics_profile_ref":   refByName(kindAnalyticsProfile, analyticsProfile),
		"application_profile_ref": refByName(kindApplicationProfile, httpProfile),
		"network_profile_ref":     refByName(kindNetworkProfile, tcpProxyProfile),
		"se_group_ref":            refByName(kindSEGroup, defaultSEGroup),
		"vrf_context_ref":         refByName(kindVRF, globalVRF),
	})
	for _, service := range vs.children("services") {
		service.fill(document{"enable_ssl": false, "port_range_end": service["port"]})
		if service.flag("enable_ssl") {
			vs.fill(document{"ssl_profile_ref": refByName(kindSSLProfile, sslProfile)})
		}
	}
	for _, match := range vs.children("vh_matches") {
		for _, rule := range match.children("rules") {
			addMatchDefaults(rule.child("matches"))
		}
	}
}
