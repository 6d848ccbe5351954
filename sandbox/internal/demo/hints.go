package demo

// Hints lists commands to try, in a shell that has loaded the env file.
const Hints = `Change a Node and read the result:
  kubectl get nodes -o wide
  kubectl patch node worker-1 --subresource=status --type=merge \
    -p '{"status":{"addresses":[{"type":"ExternalIP","address":"203.0.113.99"}]}}'
  kubectl get node worker-1 -o jsonpath='{.metadata.annotations}{"\n"}'

See Calico's records with calicoctl, which reads the same variables:
  calicoctl get nodes -o yaml

Ask the simulated Avi Controller which servers get a request:
  kubectl get service,ingress web
  curl --cacert "$CTRL_CA_FILE" "https://$CTRL_IPADDRESS/sim/route?address=ADDRESS&port=80&host=shop.example.com"

Add workers on the simulated GCE:
  kubectl scale machineset workers --replicas 5
  kubectl get machines --watch

Look at the bus with the NATS CLI (go install github.com/nats-io/natscli/nats@v0.5.0):
  nats stream info EVENTS
  nats sub 'k8s.core.nodes.>'
  nats stream get EVENTS --last-for 'k8s.core.nodes.*._.worker-1'`
