package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/escape"
	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/fleet"
)

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := command.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // The flag is misspelled.
	}
}

// offer completes nothing when the broker is out of reach: a prompt is no place for errors.
func (b *broker) offer(command *cobra.Command, typed string, list func(*fleet.Fleet) ([]string, error)) []string {
	candidates, _ := withFleet(command.Context(), b, list)
	return slices.DeleteFunc(candidates, func(candidate string) bool {
		return !strings.HasPrefix(strings.ToLower(candidate), strings.ToLower(typed)) || escape.Line(candidate) != candidate
	})
}

// services completes any number of services, and the other names.
func (b *broker) services(others ...string) cobra.CompletionFunc {
	return func(command *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		return b.offer(command, typed, func(f *fleet.Fleet) (names []string, _ error) {
			for _, group := range f.Services() {
				names = append(names, string(group))
			}
			return append(names, others...), nil
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// oneService completes a service as the first argument, and leaves the rest to next.
func (b *broker) oneService(next cobra.CompletionFunc, others ...string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return next(command, args[1:], typed)
		}
		return b.services(others...)(command, args, typed)
	}
}

// object completes KIND/NAME and KIND NAME.
func (b *broker) object(namespace *string) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		names := func(kind, prefix string) ([]string, cobra.ShellCompDirective) {
			return b.offer(command, typed, func(f *fleet.Fleet) ([]string, error) {
				usual, _ := b.usualNamespace() // Connecting has reported that.
				names, err := f.Names(command.Context(), fleet.Ref{Kind: kind, Namespace: strings.ToLower(*namespace), Usual: usual})
				for i := range names {
					names[i] = prefix + names[i]
				}
				return names, err
			}), cobra.ShellCompDirectiveNoFileComp
		}
		switch kind, _, hasKind := strings.Cut(typed, "/"); {
		case len(args) == 0 && hasKind:
			return names(kind, kind+"/")
		case len(args) == 0:
			return b.offer(command, typed, func(f *fleet.Fleet) ([]string, error) { return f.Kinds(), nil }), cobra.ShellCompDirectiveNoFileComp
		case len(args) == 1 && !strings.Contains(args[0], "/"):
			return names(args[0], "")
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

func addNamespaceFlag(command *cobra.Command) *string {
	namespace := command.Flags().StringP("namespace", "n", "", "`name` of the object's namespace; unset means the context's, for a kind that has one")
	completeFlag(command, "namespace", cobra.NoFileCompletions)
	return namespace
}
