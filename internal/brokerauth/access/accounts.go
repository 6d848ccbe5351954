package access

import (
	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/brokerauth/gate"
	"github.com/switchyard-k8s/switchyard/internal/stream"
)

func serviceAccount(service, password string) (*account, error) {
	publish := []string{answers}
	subscribe := []string{stream.InboxPrefix(service) + ".>", stream.RollCall}
	own := &account{Imports: []share{{Service: &origin{busAccount, "$JS.ACK.>"}}, {Stream: &origin{busAccount, resets}}, {Stream: &origin{busAccount, stream.RollCall}}}}
	// Without the first, the server would answer every request itself, that the account has no JetStream.
	for _, direct := range []string{
		"INFO", "CONSUMER.INFO.>", "CONSUMER.DELETE.>", "CONSUMER.RESET.>", "CONSUMER.MSG.NEXT.>", "STREAM.INFO." + stream.RecordStream, "STREAM.MSG.GET." + stream.RecordStream,
	} {
		own.Imports = append(own.Imports, share{Service: &origin{busAccount, api + direct}})
	}
	for _, gated := range gate.APIs() {
		own.Imports = append(own.Imports, share{Service: &origin{busAccount, stream.RelaySubject(service, gated)}, To: api + gated})
	}
	for _, stream := range []string{event.Stream, stream.RecordStream, stream.AuthorStream} {
		publish = append(publish, "$JS.API.STREAM.INFO."+stream, "$JS.API.STREAM.MSG.GET."+stream)
	}
	for _, dryRun := range []bool{false, true} {
		group, err := stream.ServiceGroup(service, dryRun)
		if err != nil {
			return nil, err
		}
		leases, work, failures, questions := group.LeasePrefix()+">", group.WorkPrefix()+">", group.ErrorPrefix()+">", group.AskPrefix()+">"
		own.Exports = append(own.Exports, export{Service: questions, Accounts: []string{busAccount}})
		own.Imports = append(own.Imports, share{Stream: &origin{busAccount, leases}})
		for _, records := range []string{leases, work, failures, group.ReportSubject()} {
			own.Imports, publish = append(own.Imports, share{Service: &origin{busAccount, records}}), append(publish, records)
		}
		publish, subscribe = append(publish, consumerSubjects(group)...), append(subscribe, leases, questions)
		for partition := range stream.MaxPartitions {
			subscribe = append(subscribe, stream.ResetPrefix+group.Cursor(partition))
		}
	}
	own.Users = []user{{Name: service, Password: password, Permissions: &permissions{Publish: publish, Subscribe: subscribe}}}
	return own, nil
}

func consumerSubjects(group stream.Group) (subjects []string) {
	allow := func(stream, consumer string) {
		subjects = append(subjects, "$JS.API.CONSUMER.*."+stream+"."+consumer, "$JS.API.CONSUMER.MSG.NEXT."+stream+"."+consumer)
	}
	for partition := range stream.MaxPartitions {
		cursor := group.Cursor(partition)
		allow(event.Stream, cursor)
		allow(event.Stream, group.Feed(partition))
		// Services that were built with v0.1.0 acknowledge. The second form has the JetStream domain, here none, and a hash of the account.
		subjects = append(subjects, "$JS.ACK."+event.Stream+"."+cursor+".>", "$JS.ACK._.*."+event.Stream+"."+cursor+".>")
	}
	for slot := range stream.MaxReplicas {
		allow(event.Stream, group.Follower(slot))
		allow(event.Stream, group.Census(slot))
		allow(stream.RecordStream, group.Follower(slot))
		allow(stream.AuthorStream, group.Follower(slot))
	}
	return subjects
}

// viewerAccount imports each subject by its name, so that no reply subject leads anywhere else.
func viewerAccount(password string) *account {
	publish := []string{stream.RollCall, stream.AllGroups.AskPrefix() + ">", api + "INFO", api + "CONSUMER.LIST." + event.Stream}
	for _, name := range []string{event.Stream, stream.RecordStream, stream.ErrorStream, stream.AuthorStream} {
		publish = append(publish, api+"STREAM.INFO."+name, api+"STREAM.MSG.GET."+name)
	}
	for slot := range stream.MaxViewers {
		for _, name := range []string{event.Stream, stream.AuthorStream} {
			consumer := name + "." + stream.ViewerFeed(slot)
			publish = append(publish, api+"CONSUMER.MSG.NEXT."+consumer, api+"CONSUMER.DELETE."+consumer)
		}
	}
	reports := stream.ReportPrefix + ">"
	own := &account{Imports: []share{
		{Stream: &origin{busAccount, reports}},
		{Service: &origin{busAccount, stream.RelaySubject(stream.Viewer, gate.CreateAPI)}, To: api + gate.CreateAPI},
	}}
	for _, subject := range publish {
		own.Imports = append(own.Imports, share{Service: &origin{busAccount, subject}})
	}
	allowed := &permissions{Publish: append(publish, api+gate.CreateAPI), Subscribe: []string{stream.InboxPrefix(stream.Viewer) + ".>", reports}}
	own.Users = []user{{Name: stream.Viewer, Password: password, Permissions: allowed}}
	return own
}

// joinRollCall links two accounts directly, since the server passes on to no stream import what came by a service import.
func joinRollCall(viewer, own *account, service string) {
	own.Imports = append(own.Imports, share{Stream: &origin{accountOf(stream.Viewer), stream.RollCall}})
	for _, dryRun := range []bool{false, true} {
		group, _ := stream.ServiceGroup(service, dryRun) // It has an account.
		own.Exports = append(own.Exports, export{Stream: group.ReportSubject(), Accounts: []string{accountOf(stream.Viewer)}})
		viewer.Imports = append(viewer.Imports, share{Stream: &origin{accountOf(service), group.ReportSubject()}})
	}
}
