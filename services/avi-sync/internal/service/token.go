package service

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/switchyard-k8s/switchyard/internal/app/textfile"
	"github.com/switchyard-k8s/switchyard/reconcile"
)

// tokenLife is what AKO asks for. A token is renewed, or warned of, once less than half of that is left.
const tokenLife = 240 * time.Hour

// tokenKey has one replica look after the token.
var tokenKey = reconcile.Key{Resource: "tokens.avi", Name: "login"}

func (s *syncer) syncToken(ctx context.Context) error {
	credentials, err := s.Client.Credentials()
	if err != nil || credentials.Token == "" {
		return err
	}
	// The mounted file lags the Secret, so going by that would renew twice.
	token, name, version := credentials.Token, s.Login.TokenSecret, ""
	if name.Name != "" {
		secret, err := s.kube.CoreV1().Secrets(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("--avi-token-secret: %w", err)
		}
		if token, version = string(textfile.Decode(secret.Data[s.Login.TokenKey])), secret.ResourceVersion; token == "" {
			return fmt.Errorf("--avi-token-secret: %s has no key %s", name, s.Login.TokenKey)
		}
	}
	expires, err := s.avi.TokenExpiry(ctx, token)
	switch {
	case err != nil:
		return fmt.Errorf("ask when the token expires: %w", err)
	case expires.IsZero(), time.Until(expires) > tokenLife/2:
		return nil
	case name.Name == "" || s.runtime.DryRun():
		reconcile.Logger(ctx).Warn("The token will soon expire: replace it, or have it renewed with --avi-token-secret", zap.Time("expires", expires))
		reconcile.Partial(ctx, "the token expires at "+expires.Format(time.RFC3339)+", and is not renewed")
		return nil
	}
	return s.renewToken(ctx, name, version)
}

func (s *syncer) renewToken(ctx context.Context, name types.NamespacedName, version string) error {
	var patch struct {
		Metadata struct {
			ResourceVersion string `json:"resourceVersion"`
		} `json:"metadata"`
		Data map[string][]byte `json:"data,omitempty"`
	}
	patch.Metadata.ResourceVersion = version
	write := func(options metav1.PatchOptions) error {
		data, _ := json.Marshal(patch) // Strings and bytes always encode.
		if _, err := s.kube.CoreV1().Secrets(name.Namespace).Patch(ctx, name.Name, types.MergePatchType, data, options); err != nil {
			return fmt.Errorf("renew the token in Secret %s: %w", name, err)
		}
		return nil
	}
	// Otherwise each retry would leave a valid token behind.
	if err := write(metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}); err != nil {
		return err
	}
	token, err := s.avi.NewToken(ctx, tokenLife)
	if err != nil {
		return err
	}
	patch.Data = map[string][]byte{s.Login.TokenKey: []byte(token)}
	if err := write(metav1.PatchOptions{FieldManager: s.fieldManager()}); err != nil {
		return err
	}
	reconcile.Logger(ctx).Info("Renewed the token", zap.Stringer("secret", name))
	return nil
}
