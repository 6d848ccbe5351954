package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/reconcile"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/ako"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/model"
)

// offerLife is how long to believe what the controller has said of an object that a rule names.
const offerLife = 30 * time.Second

// ruleViews has AKO's rules, filed under their namespaces, and HostRules under their aliases and Secrets too.
type ruleViews struct {
	hostRules *filed[ako.HostRule]
	httpRules *filed[ako.HTTPRule]
}

func aliasTerm(alias string) string { return "Alias " + alias }

func secretTerm(namespace, name string) string { return "Secret " + namespace + "/" + name }

func (c *cluster) viewRules(runtime *reconcile.Runtime) {
	c.hostRules = newFiled(runtime, reconcile.Kind[ako.HostRule]{Resource: ako.HostRules, Version: ako.Version, Name: ako.KindHostRule}, readAndReport, c.wakeHostRule, func(rule *ako.HostRule) []string {
		terms := []string{namespaceTerm(rule.Namespace), secretTerm(rule.Namespace, rule.Spec.VirtualHost.TLS.Certificate.Name)}
		for _, alias := range rule.Aliases() {
			terms = append(terms, aliasTerm(alias))
		}
		return terms
	})
	c.httpRules = newFiled(runtime, reconcile.Kind[ako.HTTPRule]{Resource: ako.HTTPRules, Version: ako.Version, Name: ako.KindHTTPRule}, readAndReport, func(rule *ako.HTTPRule) []reconcile.Key {
		return append(c.rulesAbout(rule.Namespace, rule.Host()), keyOf(ako.HTTPRules, rule), model.HostKey(rule.Host()))
	}, func(rule *ako.HTTPRule) []string { return termsOf(rule.Namespace) })
}

func (c *cluster) wakeHostRule(rule *ako.HostRule) []reconcile.Key {
	keys := slices.Concat(c.parentsOf(rule.Namespace), c.rulesAbout(rule.Namespace, rule.Host()), []reconcile.Key{keyOf(ako.HostRules, rule)})
	ingresses, _ := values(c.ingressesByTerm.Find(c.config.Home(rule.Namespace).String())) // What is in a view has decoded before.
	for _, ingress := range ingresses {
		for _, host := range model.HostsOf(ingress) {
			if rule.Covers(host) {
				keys = append(keys, model.HostKey(host))
			}
		}
	}
	for _, alias := range rule.Aliases() {
		keys = append(keys, c.hostsAliased(alias)...)
	}
	return keys
}

// rulesAbout returns the keys of a namespace's rules whose status may depend on the host.
func (c *cluster) rulesAbout(namespace, host string) (keys []reconcile.Key) {
	for _, rule := range c.hostRules.known(namespaceTerm(namespace)) {
		if rule.Covers(host) {
			keys = append(keys, keyOf(ako.HostRules, rule))
		}
	}
	for _, rule := range c.httpRules.known(namespaceTerm(namespace)) {
		if rule.Host() == host {
			keys = append(keys, keyOf(ako.HTTPRules, rule))
		}
	}
	return keys
}

// hostsAliased returns the hosts that ask for the name as an alias, and their parents.
func (c *cluster) hostsAliased(name string) (keys []reconcile.Key) {
	for _, rule := range c.hostRules.known(aliasTerm(name)) {
		keys = append(append(keys, c.parentsOf(rule.Namespace)...), model.HostKey(rule.Host()))
	}
	return keys
}

func (v *survey) HostRules(namespace string) []*ako.HostRule {
	return rulesIn(v, v.cluster.hostRules, ako.KindHostRule, namespace)
}

func (v *survey) HTTPRules(namespace string) []*ako.HTTPRule {
	return rulesIn(v, v.cluster.httpRules, ako.KindHTTPRule, namespace)
}

func (v *survey) Aliasing(alias string) []*ako.HostRule {
	return v.cluster.hostRules.known(aliasTerm(alias))
}

// rulesIn counts the rules that are in force until they are known to be gone, even if the stream lacks them.
func rulesIn[T any, Rule interface {
	*T
	metav1.Object
}](v *survey, view *filed[T], kind, namespace string) []*T {
	rules := view.known(namespaceTerm(namespace))
	if view.Complete(namespace) {
		return rules
	}
	for _, record := range v.records {
		for _, name := range record.RulesOf(kind, namespace) {
			if slices.ContainsFunc(rules, func(rule *T) bool { return Rule(rule).GetName() == name }) {
				continue
			}
			rule, err := view.get(v.ctx, namespace, name)
			if v.err = cmp.Or(v.err, err); rule != nil {
				rules = append(rules, rule)
			}
		}
	}
	return rules
}

type offer struct {
	usable bool
	asked  time.Time
}

// Offers leaves out what avi-sync has made, or one namespace could name another's certificate.
func (v *survey) Offers(ref avi.Ref) bool {
	key := reconcile.Key{Resource: event.Resource(ref.Kind), Name: ref.Name}
	known := v.offers.get(key)
	if time.Since(known.asked) > offerLife {
		creator, exists, err := v.avi.Find(v.ctx, v.config.Tenant, ref)
		if err != nil {
			v.err = cmp.Or(v.err, err)
			return false
		}
		known = offer{exists && !model.IsCreator(creator), time.Now()}
		v.offers.put(key, known)
	}
	v.lacksOffer = v.lacksOffer || !known.usable
	return known.usable
}

// syncRule writes a rule's status, if it is about one of our hosts.
func syncRule[T any](ctx context.Context, s *syncer, key reconcile.Key, view *filed[T], judge func(*model.Planner, *T) (bool, error), status func(*T) *ako.Status) error {
	rule, err := view.get(ctx, key.Namespace, key.Name)
	if err != nil || rule == nil {
		return err
	}
	config, _, err := s.open(ctx)
	if err != nil {
		return err
	}
	v := s.survey(ctx, config, key)
	ours, rejection := judge(v.planner, rule)
	waits := v.awaitsTakeover(key.Namespace)
	switch err := v.check(); {
	case err != nil:
		return err
	case !ours:
		reconcile.Ignored(ctx, "no Ingress that avi-sync serves in its namespace has its host")
		return nil
	case waits:
		reconcile.Ignored(ctx, "AKO still serves its namespace")
		return reconcile.After(s.Sweep.Period)
	case rejection != nil:
		reconcile.Partial(ctx, "it is rejected: "+rejection.Error())
	}
	if err := view.setStatus(ctx, rule, func(rule *T) { *status(rule) = ako.StatusOf(rejection) }); err != nil || rejection == nil {
		return err
	}
	return reconcile.After(offerLife) // No event tells of an object that appears in Avi, or of a host that another namespace gives up.
}
