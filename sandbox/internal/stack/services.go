package stack

// DefaultReplicas is how many replicas of each consumer run unless told otherwise.
const DefaultReplicas = 3

// entry says how the sandbox runs one service.
type entry struct {
	// program is the service's name, and its file name in the bin directory.
	program string
	// replicas fixes the number of replicas. Unset, it is Options.Replicas.
	replicas int
	// args, if it is set, returns what to add to the arguments that every service
	// gets. It is given the sandbox's directory and the replica's name.
	args func(dir, replica string) []string
	// samples are files under examples/ that give the service something to do.
	samples []string
}

// services lists what the sandbox runs, in the order of starting.
var services = []entry{
	// One watcher is active and one stands by. avi-sync hears of renewed certificates through them.
	{program: "watcher", replicas: 2, args: fixed("--resources=*,secrets", "--secret-type=kubernetes.io/tls")},
	{program: "annotator", samples: []string{"nodes.yaml"}},
	{program: "calico-sync", args: fixed("--create-nodes")},
	{program: "avi-sync", samples: []string{"web.yaml"}},
	{program: "machine-actuator", samples: []string{"machines.yaml"}},
	{program: "archiver", args: archiverArgs},
}

func fixed(args ...string) func(string, string) []string {
	return func(string, string) []string { return args }
}
