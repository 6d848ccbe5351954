#!/bin/sh
# Copies the CRDs and the monitoring objects into the chart, which can read
# nothing outside itself, and renders base/ from the chart. Run it through make generate.
# Usage: generate.sh HELM DEPLOY_DIR
set -eu
helm=$1
cd "$2"

rm -rf chart/files/crds chart/files/monitoring
mkdir chart/files/crds chart/files/monitoring
cp crds/switchyard.dev_*.yaml chart/files/crds/
cp monitoring/podmonitor.yaml monitoring/prometheusrule.yaml monitoring/dashboard.json chart/files/monitoring/

# render NAME DIR TEMPLATES [FLAG...] writes the objects that have the name label
# NAME to base/DIR, each in a file called as its template, if that matches TEMPLATES.
render() {
	name=$1 dir=base/$2 templates=$3
	shift 3
	objects=$("$helm" template switchyard chart --namespace switchyard --no-hooks "$@")
	printf '%s\n---\n' "$objects" | awk -v name="$name" -v dir="$dir" -v templates="$templates" '
		function write(file, text) {
			file = dir "/" file
			printf "%s%s", (file in begun ? "---\n" : "# Generated from the chart by make generate. Do not edit.\n"), text >file
			begun[file]
		}
		/^---$/ {
			if (wanted && template ~ templates) {
				# These are for configMapGenerator, whose hash in a name restarts the pods.
				if (reads) write("reads.env", "READS_" variable "=" reads "\n")
				for (file in configs) write(file, configs[file])
				if (!config) write(template, object)
			}
			wanted = 0; object = config = reads = ""; split("", configs)
			next
		}
		/^# Source: / { template = $0; sub(/.*\//, "", template); next }
		/^  [a-z]+\.conf: \|$/ { config = $1; sub(/:/, "", config); next }
		config { configs[config] = configs[config] substr($0, 5) "\n"; next }
		$0 == "    app.kubernetes.io/name: \"" name "\"" { wanted = 1 }
		/^kind: / { kind = $2 }
		kind == "ClusterRole" && $1 == "switchyard.dev/reads:" { reads = $2; gsub(/"/, "", reads); variable = toupper(name); gsub(/-/, "_", variable) }
		NF { object = object $0 "\n" }'
}

render switchyard namespace .
render nats nats .
render watcher watcher . --set watcher.configMap=watcher
for service in annotator archiver avi-sync calico-sync machine-actuator; do
	render $service $service . --set "$service.enabled=true,$service.configMap=$service"
done
for service in annotator calico-sync machine-actuator; do
	render $service $service autoscaler --set "$service.enabled=true,$service.configMap=$service,$service.autoscaling.enabled=true"
done
render cluster-autoscaler ../components/cluster-autoscaler . --set clusterAutoscaler.enabled=true
render watcher-audit ../components/audit . --set audit.enabled=true
