package gcesim_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/sandbox/internal/gcesim"
)

func TestLifeOfAnInstance(t *testing.T) {
	c := start(t, gcesim.Options{})
	hold := make(chan struct{})
	c.spoil(gcesim.Fault{Hold: hold, HoldBoot: make(chan struct{})})
	op := c.insert("a", 1)
	want(t, "status", c.get("instances/a").Status, "PROVISIONING")
	want(t, "replayed operation", c.insert("a", 1).Name, op.Name)
	want(t, "second insert", c.insert("a", 2).refusal(), "409 alreadyExists")
	want(t, "early delete", c.delete("a", 3).refusal(), "400 resourceNotReady")
	close(hold)
	c.finish(op)
	vm := c.get("instances/" + op.TargetID)
	want(t, "status and address", vm.Status+" "+vm.NetworkInterfaces[0].NetworkIP, "RUNNING 198.18.0.2")
	want(t, "user data", c.Instances()[0].UserData, "hello")
	c.Reboot("a")
	c.StopGuest("a")
	c.Reboot("a")

	hold = make(chan struct{})
	c.spoil(gcesim.Fault{Hold: hold})
	op = c.delete(vm.ID, 3)
	want(t, "status", c.get("instances/a").Status, "STOPPING")
	close(hold)
	c.finish(op)
	want(t, "get", c.get("instances/a").refusal(), "404 notFound")

	c.ResetRequests()
	c.delete(vm.ID, 3)
	c.get("operations/" + op.Name)
	want(t, "requests", fmt.Sprint(c.Requests()), "[{delete a "+op.ClientOperationID+" 200} {poll a  200}]")
	c.ExpireOperations()
	want(t, "expired operation", c.get("operations/"+op.Name).Code, 404)
	c.insert("a", 1)
	want(t, "instances created", len(c.Created()), 2)
	want(t, "violations", fmt.Sprint(c.Violations()), "[]")
	c.insert("b", 1)
	want(t, "violations after reusing a requestId", len(c.Violations()), 1)
}

func TestFaults(t *testing.T) {
	c := start(t, gcesim.Options{NoGuests: true})
	c.spoil(gcesim.Fault{Status: 403, Reason: "quotaExceeded"})
	want(t, "insert", c.insert("a", 1).refusal(), "403 quotaExceeded")
	want(t, "instances", len(c.Instances()), 0)

	applied := make(chan int, 1)
	c.spoil(gcesim.Fault{DropReply: true, After: func() { applied <- len(c.Instances()) }})
	want(t, "dropped reply", c.insert("a", 1).Code, 0)
	want(t, "instances", <-applied, 1)
	c.spoil(gcesim.Fault{OperationError: "INTERNAL_ERROR"})
	want(t, "error of a replay", c.finish(c.insert("a", 1)).HTTPErrorStatusCode, 0)
	want(t, "error of a delete", c.finish(c.delete("a", 2)).HTTPErrorStatusCode, 500)
	want(t, "status", c.get("instances/a").Status, "RUNNING")
	c.Remove("a")

	hold := make(chan struct{})
	c.spoil(gcesim.Fault{Hold: hold, Hidden: true, OperationError: "ZONE_RESOURCE_POOL_EXHAUSTED"})
	op := c.insert("b", 3)
	want(t, "hidden get", c.get("instances/b").Code, 404)
	want(t, "hidden list", len(c.get("instances").Items), 0)
	want(t, "instances", len(c.Instances()), 1)
	close(hold)
	want(t, "code", c.finish(op).Error.Errors[0].Code, "ZONE_RESOURCE_POOL_EXHAUSTED")
	want(t, "instances", len(c.Instances()), 0)
}

func TestListFiltersAndPages(t *testing.T) {
	c := start(t, gcesim.Options{PageSize: 2})
	for name, owner := range map[string]string{"d": "us", "c": "them", "b": "us", "a": "us"} {
		c.Add(gcesim.Instance{Name: name, Labels: map[string]string{"owner": owner}}, time.Hour)
	}
	for filter, pages := range map[string]string{
		"": "ab|cd|", "labels.owner=us": "ab|d|", `( labels.owner = "them" )`: "c|", "(labels.owner=us) (labels.x=y)": "|",
	} {
		got := ""
		for token, more := "", true; more; more = token != "" {
			page := c.get("instances?maxResults=500&filter=" + url.QueryEscape(filter) + "&pageToken=" + token)
			for _, item := range page.Items {
				got += item.Name
			}
			got, token = got+"|", page.NextPageToken
		}
		want(t, "pages for "+filter, got, pages)
	}
	if created, err := time.Parse(time.RFC3339, c.get("instances/a").CreationTimestamp); err != nil || time.Since(created) < time.Hour {
		t.Errorf("created = %v (error: %v), want an hour ago", created, err)
	}
	want(t, "violations", fmt.Sprint(c.Violations()), "[]")
}

func TestRefusals(t *testing.T) {
	edit := func(from, to string) string { return strings.Replace(body("a"), from, to, 1) }
	insert := "instances" + requestID(1)
	for name, test := range map[string]struct {
		method, path, body, refusal string
		violations                  int
	}{
		"project":        {"GET", "projects/other/zones/us-central1-a/instances", "", "403 forbidden", 0},
		"zone":           {"GET", "projects/sandbox/zones/mars/instances", "", "400 invalid", 0},
		"machine type":   {"POST", insert, edit("e2-small", "huge"), "400 invalid", 0},
		"image":          {"POST", insert, edit("node-v1", "Node.v1"), "400 invalid", 0},
		"name":           {"POST", insert, body("a.b"), "400 invalid", 1},
		"label":          {"POST", insert, edit("owner", "a/b"), "400 invalid", 1},
		"unknown field":  {"POST", insert, edit("labels", "colours"), "400 invalid", 1},
		"bare int64":     {"POST", insert, edit(`"20"`, "20"), "400 invalid", 1},
		"zero requestId": {"POST", "instances" + requestID(0), body("a"), "400 invalid", 1},
		"no requestId":   {"DELETE", "instances/a", "", "400 invalid", 1},
		"filter":         {"GET", "instances?filter=name%3Da", "", "400 invalid", 1},
		"page token":     {"GET", "instances?pageToken=abcd", "", "400 invalid", 1},
		"parameter":      {"GET", "instances?colour=red", "", "400 invalid", 1},
		"method":         {"POST", "instances/a/reset", "", "404 notFound", 1},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, gcesim.Options{})
			want(t, "reply", c.call(test.method, test.path, test.body).refusal(), test.refusal)
			want(t, "violations", len(c.Violations()), test.violations)
			want(t, "instances", len(c.Instances()), 0)
		})
	}
	want(t, "with no token", start(t, gcesim.Options{Bearer: "secret"}).get("instances").refusal(), "401 authError")
}
