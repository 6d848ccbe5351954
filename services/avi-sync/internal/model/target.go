package model

import (
	"cmp"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/switchyard-k8s/switchyard/services/avi-sync/internal/avi"
)

func (t Target) poolName(virtualService string) string {
	words := []string{t.Service.Namespace, t.Service.Name, t.Port}
	if t.Pool.Variant != "" {
		words = append(words, t.Pool.Variant)
	}
	return memberName(virtualService, words...)
}

// addTargets returns the pool of a single target, or a group that shares traffic among several.
func (b *builder) addTargets(virtualService string, owner corev1.ObjectReference, protocol corev1.Protocol, targets []Target, whenDown avi.FailAction, backends Backends) avi.Ref {
	if len(targets) == 1 {
		return b.addPool(targets[0].poolName(virtualService), owner, protocol, targets[0], whenDown, backends)
	}
	weights := map[string]int64{}
	for _, target := range targets {
		weights[target.poolName(virtualService)] += int64(target.Weight)
	}
	heaviest := slices.Max(slices.Collect(maps.Values(weights)))
	group := &avi.PoolGroup{CreatedBy: b.Creator(), Cloud: avi.KindCloud.Named(b.Cloud), WhenDown: whenDown}
	var identity []string
	for _, target := range targets {
		name := target.poolName(virtualService)
		if ratio, first := weights[name]; first {
			if heaviest > avi.MaxRatio {
				ratio = max((ratio*avi.MaxRatio+heaviest/2)/heaviest, 1)
			}
			group.Members = append(group.Members, avi.Member{Pool: b.addPool(name, owner, protocol, target, whenDown, backends), Ratio: ratio})
			identity = append(identity, name, fmt.Sprint(ratio))
		}
		delete(weights, name)
	}
	group.Meta = b.meta(virtualService + ".split." + digest(identity...))
	return b.addOnce(group)
}

func (b *builder) addPool(name string, owner corev1.ObjectReference, protocol corev1.Protocol, target Target, whenDown avi.FailAction, backends Backends) avi.Ref {
	backend, settings := backends[target.Service], target.Pool
	servers, problem := b.serversOf(target, protocol, backend)
	if problem != nil {
		b.warnf(owner, ReasonBackend, "Service %s: %v", target.Service.Name, problem)
	}
	b.Targets = append(b.Targets, target)
	pool := b.pool(name, protocol, servers, backend.Service)
	pool.WhenDown, pool.HTTP2, pool.TimeoutMillis = whenDown, settings.HTTP2, settings.Timeout.Milliseconds()
	pool.Algorithm, pool.Hash, pool.HashHeader = settings.Algorithm, settings.Hash, settings.HashHeader
	pool.Persistence, pool.SSLProfile, pool.PKIProfile = cmp.Or(settings.Persistence, pool.Persistence), settings.SSLProfile, settings.PKIProfile
	for _, monitor := range settings.Monitors {
		if !slices.Contains(pool.HealthMonitors, monitor) {
			pool.HealthMonitors = append(pool.HealthMonitors, monitor)
		}
	}
	if settings.Authority != "" && pool.PKIProfile == (avi.Ref{}) {
		profile := &avi.PKIProfile{Meta: b.meta(b.NameOf(b.key) + ".ca." + digest(settings.Authority)), CreatedBy: b.Creator()}
		for block, rest := pem.Decode([]byte(settings.Authority)); block != nil; block, rest = pem.Decode(rest) {
			profile.Authorities = append(profile.Authorities, avi.Chain{PEM: string(pem.EncodeToMemory(block))})
		}
		pool.PKIProfile = b.addOnce(profile)
	}
	return b.addOnce(pool)
}

func (c *Config) serversOf(target Target, protocol corev1.Protocol, backend Backend) ([]avi.Server, error) {
	if target.Service.Name == "" {
		return nil, nil // Validate reports it.
	}
	port, err := PortOf(backend.Service, target.Port, protocol)
	if err != nil {
		return nil, err
	}
	return c.servers(backend, port)
}

// PortOf finds a port by its name or its number, or says why a Service, which may be nil, can take no traffic there.
func PortOf(service *corev1.Service, name string, protocol corev1.Protocol) (none corev1.ServicePort, _ error) {
	switch {
	case service == nil:
		return none, errors.New("it does not exist")
	case service.Spec.Type == corev1.ServiceTypeExternalName:
		return none, errors.New("it is of type ExternalName, which has no endpoints")
	}
	for _, port := range service.Spec.Ports {
		if (port.Name == name || strconv.Itoa(int(port.Port)) == name) && protocolOf(port) == protocol {
			return port, nil
		}
	}
	return none, fmt.Errorf("it has no %s port %s", protocol, name)
}
