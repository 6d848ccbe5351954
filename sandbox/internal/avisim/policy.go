package avisim

import "cmp"

const switchToLocal = "HTTP_SWITCHING_SELECT_LOCAL"

// selectionFields names the reference that each action needs.
var selectionFields = map[string]string{
	"L4_RULE_ACTION_SELECT_POOL":      "pool_ref",
	"L4_RULE_ACTION_SELECT_POOLGROUP": "pool_group_ref",
	"HTTP_SWITCHING_SELECT_POOL":      "pool_ref",
	"HTTP_SWITCHING_SELECT_POOLGROUP": "pool_group_ref",
}

func checkL4PolicySet(set document) error {
	rules := set.child("l4_connection_policy").children("rules")
	for _, rule := range rules {
		if l4Selection(rule) == nil {
			return invalid("rule %q selects neither a pool nor a pool group", rule.text("name"))
		}
	}
	return cmp.Or(checkRuleNames(rules), checkIndexes("rule", rules))
}

func l4Selection(rule document) *object {
	action := rule.child("action").child("select_pool")
	return action.target(selectionFields[action.text("action_type")])
}

func checkHTTPPolicySet(set document) error {
	for _, phase := range []string{"http_security_policy", "http_request_policy", "http_response_policy"} {
		rules := set.child(phase).children("rules")
		if err := cmp.Or(checkRuleNames(rules), checkIndexes("rule", rules)); err != nil {
			return err
		}
	}
	for _, rule := range set.child("http_request_policy").children("rules") {
		switch action := rule.child("switching_action"); {
		case action == nil:
		case rule.has("redirect_action"):
			return invalid("rule %q both redirects and switches", rule.text("name"))
		case httpSelection(action) == nil && localStatus(action) == 0:
			return invalid("rule %q lacks the pool, pool group or status that its action needs", rule.text("name"))
		}
	}
	return nil
}

func httpSelection(action document) *object {
	return action.target(selectionFields[action.text("action")])
}

func localStatus(action document) int {
	if action.text("action") != switchToLocal {
		return 0
	}
	return cmp.Or(action.number("other_status_code"), statusOf(action.text("status_code")))
}

func checkRuleNames(rules []document) error {
	seen := map[string]bool{}
	for _, rule := range rules {
		name := rule.text("name")
		if err := checkName("a rule's name", name); err != nil {
			return err
		}
		if seen[name] {
			return invalid("duplicate rule name %q", name)
		}
		seen[name] = true
	}
	return nil
}

func checkIndexes(what string, items []document) error {
	seen := map[int]bool{}
	for _, item := range items {
		index := item.number("index")
		if !item.has("index") {
			return invalid("every %s needs an index", what)
		}
		if seen[index] {
			return invalid("duplicate %s index %d", what, index)
		}
		seen[index] = true
	}
	return nil
}
