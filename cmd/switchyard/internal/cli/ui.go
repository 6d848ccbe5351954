package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/switchyard-k8s/switchyard/cmd/switchyard/internal/ui"
	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
)

func newUICommand() *cobra.Command {
	command := &cobra.Command{
		Use: "ui", Short: "Serve a read-only web view on this machine, until Ctrl-C", Args: cobra.NoArgs,
		Example: "  switchyard ui\n  switchyard ui --git-url git@example.com:ops/cluster.git",
	}
	b := newBroker(command, looking)
	port := command.Flags().Uint16("port", 0, "`port` to serve on at 127.0.0.1; unset means a free one")
	conceal := command.Flags().StringSlice("conceal", nil, "`places` of further credentials to hide, as the archiver takes them")
	var git gitstore.Options
	archive := pflag.NewFlagSet("archive", pflag.ContinueOnError)
	git.AddFlags(archive)
	git.Dir, archive.Lookup("local-dir").DefValue = "", ""
	app.MentionVariables(archive)
	command.Flags().AddFlagSet(archive)
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := b.configure(); err != nil {
			return err
		}
		if err := app.FillFromEnvironment(archive); err != nil {
			return badUsage("%v", err)
		}
		ctx, config := command.Context(), ui.Config{Dial: b.dial, Port: *port}
		var err error
		if config.Concealed.Added, err = credential.ParseRules(*conceal); err != nil {
			return badUsage("--conceal: %v", err)
		}
		if git.Dir != "" || git.URL != "" {
			repository, err := gitstore.OpenCopy(ctx, git)
			if err != nil {
				return fmt.Errorf("open the archive: %w", err)
			}
			defer repository.Close()
			config.Archive, config.RestoreFlags = repository, restoreFlags(repository.Options(), archive, b)
		}
		return ui.Serve(ctx, config, func(address string) {
			_, _ = fmt.Fprintf(command.OutOrStdout(), "The web view is at %s\n", address)
		})
	}
	return command
}

// restoreFlags returns those with which archiver restore reads the same archive, and writes to the same cluster.
func restoreFlags(git gitstore.Options, archive *pflag.FlagSet, b *broker) []string {
	words := []string{"--local-dir", git.Dir}
	if git.URL != "" {
		words = []string{"--git-url", git.URL}
	}
	archive.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && flag.Name != "local-dir" && flag.Name != "git-url" {
			words = append(words, "--"+flag.Name, flag.Value.String())
		}
	})
	for _, name := range []string{"kubeconfig", "context"} {
		if flag := b.flags.Lookup(name); flag.Changed {
			words = append(words, "--"+name, flag.Value.String())
		}
	}
	return words
}
