package restore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/switchyard-k8s/switchyard/internal/app"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/sops"
	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/kube"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/inspect"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/omission"
	"github.com/switchyard-k8s/switchyard/services/archiver/internal/source"
)

const verifySummary = `Plans a restore of the whole archive into an empty cluster, and needs no cluster for that. It exits 1 if a file
cannot be read or decrypted, a workload would lack something, the archiver is failing, or the last commit is too old.
With --live it goes by the cluster instead of that age, and exits 1 if the archive does not catch up with it.`

// maxNamedBehind keeps the report of an archiver that has long been away readable.
const maxNamedBehind = 50

// verifier is a restore that stops at the plan.
type verifier struct {
	source  source.Source
	version gitstore.Version
	// notBefore is the oldest that the last commit may be.
	notBefore   time.Time
	skipDecrypt bool
	report      *report

	live  bool
	grace time.Duration
	kube  kube.Options
	// cluster is nil unless live is set.
	cluster *inspect.Cluster
}

// VerifyProgram returns the verify command, which reports to out.
func VerifyProgram(out io.Writer) app.Program {
	v := &verifier{report: newReport(out, false)}
	return app.Program{
		Name: "archiver verify", Summary: verifySummary, Tool: true, Flags: v.addFlags,
		Prepare: func(context.Context, app.Process) (func(context.Context) error, error) {
			return v.run, v.configure()
		},
	}
}

func (v *verifier) addFlags(flags *pflag.FlagSet) {
	source.AddTimeFlag(flags, &v.notBefore, "max-age", "fail if the last commit is older than this `age`, such as 6h or 1d; with --live, an older one passes if the archive equals the cluster")
	flags.BoolVar(&v.live, "live", false, "compare with the cluster, and fail for each object that the archive does not catch up with")
	flags.DurationVar(&v.grace, "grace", 2*time.Minute, "with --live, how long a change may take to reach the archive")
	flags.BoolVar(&v.skipDecrypt, "skip-decryption", false, "pass what is encrypted without opening it, where the private key must not be")
	source.AddVersionFlags(flags, &v.version)
	v.source.AddFlags(flags)
	v.kube.AddFlags(flags)
	flags.Lookup("kubeconfig").Usage = source.KubeconfigUsage
}

func (v *verifier) configure() (err error) {
	switch {
	case v.grace < 0:
		return fmt.Errorf("--grace is %v: it must not be negative", v.grace)
	case v.live && !v.version.IsTip():
		return errors.New("--live checks the archive as it is now: for --commit or --at, see archiver diff --live --since")
	case v.live:
		if v.cluster, err = inspect.NewCluster(v.kube, "verify"); err != nil {
			return err
		}
	}
	return v.source.Configure()
}

func (v *verifier) run(ctx context.Context) error {
	spool, err := newObjects()
	if err != nil {
		return err
	}
	defer spool.Close()
	// Only a commit has an age.
	if _, err := os.Stat(filepath.Join(v.source.Git.Dir, ".git")); err == nil && v.source.Git.URL+v.source.Git.Branch+v.version.Commit == "" {
		v.version.Commit = "HEAD"
	}
	var archived *contents
	err = v.source.Read(ctx, v.version, func(state source.State) (err error) {
		v.report.say("Verifying %s", state.Description)
		v.checkAge(state.Time)
		v.checkArchiver(state)
		archived, err = loader{identities: v.source.Identities, report: v.report}.load(ctx, state, kinds{}, spool)
		return err
	})
	if err != nil {
		return err
	}
	if v.live {
		v.checkCluster(ctx)
	}
	p, err := newPlan(archived, scope{selector: labels.Everything(), machines: true}, mapping{}, v.report)
	if err != nil {
		v.report.fail("the archive", err)
		return v.report.finish("")
	}
	whole := 0
	for _, it := range p.chosen {
		if err := v.checkObject(p, it); err != nil {
			v.report.fail(it.String(), err)
		} else if it.file != "" {
			whole++
		}
	}
	return v.report.finish(fmt.Sprintf("%d can be restored, ", whole))
}

func (v *verifier) checkAge(last time.Time) {
	// A cluster at rest makes no commits, and a recent one does not show that nothing is stuck.
	switch matters := !v.notBefore.IsZero() && !v.live; {
	case last.IsZero() && matters:
		v.report.fail("--max-age", errors.New("plain files have no commit to tell their age by"))
	case last.IsZero():
	case last.Before(v.notBefore) && matters:
		v.report.fail("--max-age", fmt.Errorf("the last commit is %v old; if the cluster is at rest, see --live", time.Since(last).Round(time.Second)))
	default:
		v.report.say("The last commit is %v old", time.Since(last).Round(time.Second))
	}
}

func (v *verifier) checkCluster(ctx context.Context) {
	v.report.say("Comparing with the cluster; a change has %v to reach the archive", v.grace)
	lag, err := v.cluster.Lag(ctx, v.source, v.version, v.grace)
	if err != nil {
		v.report.fail("--live", err)
		return
	}
	if len(lag.Forbidden) > 0 {
		v.report.note("--live", "not compared, as listing is forbidden: %s", strings.Join(lag.Forbidden, ", "))
	}
	if lag.Blind > 0 {
		v.report.note("--live", "%d objects were compared only in part, as they have encrypted or withheld values or another API version", lag.Blind)
	}
	for _, behind := range lag.Behind[:min(len(lag.Behind), maxNamedBehind)] {
		v.report.fail(behind.Object, errors.New(behind.How))
	}
	switch more := len(lag.Behind) - maxNamedBehind; {
	case more > 0:
		v.report.fail("--live", fmt.Errorf("%d more objects are behind: see archiver diff --live", more))
	case len(lag.Behind) == 0:
		v.report.say("The archive is up to date with the %d objects that were compared", lag.Compared)
	}
}

// checkArchiver fails for what the archive lacks though nobody chose that.
func (v *verifier) checkArchiver(state source.State) {
	lacks, _, _ := omission.Read(state) // The loader says if there is no list.
	for _, entry := range lacks.Entries() {
		if entry.Reason.IsFailure() {
			v.report.fail("the archive lacks "+entry.Message, errors.New(strings.Join(entry.Items, ", ")))
		}
	}
}

func (v *verifier) checkObject(p *plan, it *item) error {
	if it.err != nil && (!v.skipDecrypt || !errors.Is(it.err, sops.ErrNoIdentity)) {
		return it.err
	}
	if it.conceals {
		object, err := p.open(it)
		if err != nil {
			return err
		}
		revealed := credential.Reveal(object, nil, v.source.Identities)
		if v.skipDecrypt {
			revealed.Locked = nil
		}
		if err := revealed.Err(); err != nil {
			return err
		}
	}
	for _, n := range it.needs {
		needed := n.ids(it.namespace)[0]
		if held := p.byID[needed]; n.required && (held == nil || held.skip == skipStale || held.skip == skipDeleting) {
			return fmt.Errorf("it cannot work without %s, which the archive lacks", needed)
		}
	}
	return nil
}
