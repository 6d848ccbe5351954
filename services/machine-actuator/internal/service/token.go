package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/services/machine-actuator/internal/bootstrap"
)

// readToken returns nil if there is none. taken says that another's token has its ID.
func (p *pass) readToken(ctx context.Context) (token *bootstrap.Token, taken bool, _ error) {
	secret, err := p.core.Secrets(metav1.NamespaceSystem).Get(ctx, bootstrap.SecretName(p.machine.UID, p.status.Serial), metav1.GetOptions{})
	switch {
	case kube.IsGone(err):
		return nil, false, nil
	case err != nil:
		return nil, false, fmt.Errorf("read the bootstrap token: %w", err)
	}
	if token = (&bootstrap.Token{Secret: secret}); !token.BelongsTo(p.machine.UID) {
		return nil, true, nil
	}
	return token, false, nil
}

func (p *pass) ensureToken(ctx context.Context) (bootstrap.Token, error) {
	token, taken, err := p.readToken(ctx)
	switch {
	case err != nil:
		return bootstrap.Token{}, err
	case taken:
		if p.status.Instance == nil {
			p.status.Serial++ // It is saved before it is used, so that a deletion finds the token.
		}
		return bootstrap.Token{}, errors.New("another bootstrap token has the ID of this Machine's")
	case token != nil:
		return *token, p.extend(ctx, token)
	}
	// A replacement has just moved on to this serial.
	if p.status.Serial > 0 {
		if err := p.save(ctx); err != nil {
			return bootstrap.Token{}, err
		}
	}
	fresh := bootstrap.NewToken(p.machine, p.status.Serial, time.Now().Add(p.tokenTTL))
	return fresh, p.change(ctx, "create the bootstrap token", func() error {
		_, err := p.core.Secrets(metav1.NamespaceSystem).Create(ctx, fresh.Secret, metav1.CreateOptions{})
		return err
	})
}

// extendToken cannot bring back one that has expired, since the VM has the old secret.
func (p *pass) extendToken(ctx context.Context) error {
	token, _, err := p.readToken(ctx)
	if token == nil {
		return err
	}
	return p.extend(ctx, token)
}

// tokenCheck is the longest wait of a Machine whose token must stay valid.
func (a *actuator) tokenCheck() time.Duration { return a.tokenTTL / 4 }

func (p *pass) extend(ctx context.Context, token *bootstrap.Token) error {
	if time.Until(token.Expiry()) > p.tokenTTL-p.tokenCheck() {
		return nil
	}
	token.SetExpiry(time.Now().Add(p.tokenTTL))
	return p.change(ctx, "extend the bootstrap token", func() error {
		_, err := p.core.Secrets(metav1.NamespaceSystem).Update(ctx, token.Secret, metav1.UpdateOptions{})
		return err
	})
}

func (p *pass) deleteToken(ctx context.Context) error {
	token, _, err := p.readToken(ctx)
	if token == nil {
		return err
	}
	return p.change(ctx, "delete the bootstrap token", func() error {
		return kube.IgnoreGone(p.core.Secrets(metav1.NamespaceSystem).Delete(ctx, token.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(token.UID))}))
	})
}
