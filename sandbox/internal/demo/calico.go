package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// followNodeInCalico adds a Node and deletes it, and reads Calico's record of it after each.
func followNodeInCalico(ctx context.Context, s *stage) error {
	const name = "visitor"
	etcd, err := clientv3.New(clientv3.Config{Endpoints: []string{s.stack.Infra.CalicoEtcd.URL()}})
	if err != nil {
		return err
	}
	defer func() { _ = etcd.Close() }()
	show := func(action, want string, act func() error) error {
		began := time.Now()
		if err := act(); err != nil {
			return err
		}
		return eventually(ctx, func() error {
			got, err := describeCalicoNode(ctx, etcd, name)
			if err == nil && got != want {
				return fmt.Errorf("etcd has %s, want %s", got, want)
			}
			if err == nil {
				s.out.Printf("  Node %s %s  ->  %s after %v", name, action, got, time.Since(began).Round(time.Millisecond))
			}
			return err
		})
	}
	nodes := s.kube.CoreV1().Nodes()
	if err := show("created", "a Calico Node with rack=r7", func() error {
		_, err := nodes.Create(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"rack": "r7"}}}, metav1.CreateOptions{})
		return err
	}); err != nil {
		return err
	}
	return show("deleted", "no Calico Node", func() error { return nodes.Delete(ctx, name, metav1.DeleteOptions{}) })
}

func describeCalicoNode(ctx context.Context, etcd clientv3.KV, name string) (string, error) {
	response, err := etcd.Get(ctx, "/calico/resources/v3/projectcalico.org/nodes/"+name)
	if err != nil || len(response.Kvs) == 0 {
		return "no Calico Node", err
	}
	var node metav1.PartialObjectMetadata
	err = json.Unmarshal(response.Kvs[0].Value, &node)
	return "a Calico Node with rack=" + node.Labels["rack"], err
}
