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
	{program: "watcher", replicas: 2}, // One is active and one stands by.
	{program: "annotator", samples: []string{"nodes.yaml"}},
	{program: "calico-sync", args: func(string, string) []string { return []string{"--create-nodes"} }},
	{program: "archiver", args: archiverArgs},
}
