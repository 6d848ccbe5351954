package demo

// Hints lists commands to try, in a shell that has loaded the env file.
const Hints = `Change a Node and read the result:
  kubectl get nodes -o wide
  kubectl patch node worker-1 --subresource=status --type=merge \
    -p '{"status":{"addresses":[{"type":"ExternalIP","address":"203.0.113.99"}]}}'
  kubectl get node worker-1 -o jsonpath='{.metadata.annotations}{"\n"}'

See Calico's records with calicoctl, which reads the same variables:
  calicoctl get nodes -o yaml

Look at the bus with the NATS CLI (go install github.com/nats-io/natscli/nats@v0.5.0):
  nats stream info EVENTS
  nats sub 'k8s.core.nodes.>'
  nats stream get EVENTS --last-for 'k8s.core.nodes.*._.worker-1'`
