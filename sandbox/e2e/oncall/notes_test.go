package oncall_test

import (
	"fmt"
	"regexp"
)

func ingress(name, class, backend string) string {
	return fmt.Sprintf(`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: %s}, spec: {ingressClassName: %s,
  rules: [{host: %[1]s.example.com, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: %[3]s, port: {number: 80}}}}]}}]}}`, name, class, backend)
}

func (d desk) checkNotes() {
	d.apply(ingress("broken", "avi-lb", "missing"))
	d.apply(ingress("foreign", "nginx", "web"))
	d.apply(`{apiVersion: v1, kind: Node, metadata: {name: hidden}}`)
	d.apply(`{apiVersion: switchyard.dev/v1alpha1, kind: Machine, metadata: {name: unborn}, spec: {version: v1.37.2, provider: {gce: {machineType: none-1, image: projects/sandbox/global/images/none}}}}`)
	d.do("kubectl create configmap login --from-literal=url=postgres://app:hunter2one@db/shop")
	d.await("kubectl get machines", "Running")
	machine := d.do(`kubectl get machines -o 'jsonpath={.items[?(@.status.phase=="Running")].metadata.name}' | cut -d ' ' -f 1`)

	for _, test := range []struct{ service, object, result, line string }{
		{"avi-sync", "svc/web", "synced", ": 2 servers"},
		{"avi-sync", "ingress/web", "synced", "+ Avi serves it at "},
		{"avi-sync", "ingress/broken", "partly served", "missing"},
		{"avi-sync", "ingress/foreign", "ignored", "nginx"},
		{"avi-sync", "svc/kubernetes", "ignored", "its type is not LoadBalancer"},
		{"annotator", "node/worker-1", "synced", "public-ip-overwrite is 203.0.113.1"},
		{"annotator", "node/hidden", "ignored", "- it has no ExternalIP"},
		{"calico-sync", "node/worker-1", "synced", "+ Calico's node worker-1"},
		{"machine-actuator", "machine/" + machine, "synced", "runs as Node"},
		{"archiver", "svc/web", "synced", "+ its file in the archive is current"},
		{"archiver", "cm/login", "partly served", "! its file lacks its credentials"},
	} {
		d.await("switchyard explain "+test.object+" --service "+test.service, test.service+": "+test.result, test.line)
	}
	// Nor may the object's own row say so.
	for object, service := range map[string]string{"ingress/broken": "avi-sync", "ingress/foreign": "avi-sync", "machine/unborn": "machine-actuator"} {
		output := d.await("switchyard explain "+object+" --service "+service, "State: published")
		if regexp.MustCompile(`default/\w+ \d+ \S+ synced|: synced`).MatchString(output) {
			d.t.Errorf("%s passes for synced: %s", object, output)
		}
	}
	d.await("switchyard status", "Archive: ", "the archive last changed", "the archive lacks", "configmaps/default/login")
	d.do("kubectl delete machine/unborn node/hidden ingress/foreign")
}
