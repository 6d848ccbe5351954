package release_test

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

func copyFile(t *testing.T, to, from string) {
	t.Helper()
	info, err := os.Stat(from)
	Must(t, err)
	content, err := os.ReadFile(from)
	Must(t, errors.Join(err, os.MkdirAll(filepath.Dir(to), 0o700)))
	Must(t, os.WriteFile(to, content, info.Mode()))
}

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	Must(t, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// tagWorkTree makes a repository of the work tree as it is, since the checkout's
// own may be shallow or behind. The version is new, so no cache can have it.
func tagWorkTree(t *testing.T) (repository, version string) {
	repository, version = t.TempDir(), "v0.0.1-test.x"+strings.ToLower(rand.Text())
	listed := output(t, inCheckout(t), os.Environ(), "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for path := range strings.SplitSeq(listed, "\x00") {
		if info, err := os.Lstat(inCheckout(t, path)); err == nil && info.Mode().IsRegular() {
			copyFile(t, filepath.Join(repository, path), inCheckout(t, path))
		}
	}
	for _, args := range [][]string{{"init"}, {"add", "--all"}, {"commit", "--message", "Release"}, {"tag", version}} {
		gittest.Run(t, repository, args...)
	}
	return repository, version
}

const module = "github.com/switchyard-k8s/switchyard"

func TestGoInstallGivesWorkingPrograms(t *testing.T) {
	t.Parallel()
	repository, version := tagWorkTree(t)
	dir := t.TempDir()
	config := gittest.WriteFile(t, filepath.Join(dir, "gitconfig"), fmt.Sprintf("[url %q]\n\tinsteadOf = https://%s\n", "file://"+repository, module))
	// Neither go nor git can reach a network: all other modules must be in the cache.
	env := buildEnv("GOBIN="+filepath.Join(dir, "bin"), "GOPRIVATE="+module, "GONOPROXY="+module, "GOPROXY=off", "GOSUMDB=off", "GIT_CONFIG_GLOBAL="+config, "GIT_ALLOW_PROTOCOL=file")
	forgetLater(t, strings.TrimSpace(output(t, dir, env, "go", "env", "GOMODCACHE")), version)

	output(t, dir, env, "go", "install", module+"/services/...@"+version, module+"/cmd/...@"+version)
	checkPrograms(t, filepath.Join(dir, "bin"), repository, version)
}

// forgetLater takes our made-up version, and a clone that is made for it, out of
// the module cache. A cache of our own would mean compiling every dependency again.
func forgetLater(t *testing.T, cache, version string) {
	clone := filepath.Join(cache, "cache", "vcs", fmt.Sprintf("%x", sha256.Sum256([]byte("git3:https://"+module))))
	patterns := []string{filepath.Join(cache, module+"@"+version), filepath.Join(cache, "cache", "download", module, "@v", version+".*")}
	if _, err := os.Stat(clone); errors.Is(err, fs.ErrNotExist) {
		patterns = append(patterns, clone+"*")
	}
	t.Cleanup(func() {
		for _, pattern := range patterns {
			paths, err := filepath.Glob(pattern)
			Must(t, err)
			for _, path := range paths {
				// Go makes a module's directories read-only.
				Must(t, filepath.WalkDir(path, func(path string, _ fs.DirEntry, err error) error { return errors.Join(err, os.Chmod(path, 0o700)) }))
				Must(t, os.RemoveAll(path))
			}
		}
	})
}

func TestDistGivesWorkingPrograms(t *testing.T) {
	t.Parallel()
	repository, version := tagWorkTree(t)
	gittest.WriteFile(t, filepath.Join(repository, "deploy", "untracked"), "someone's own file")
	env := slices.DeleteFunc(buildEnv("GOPROXY=off"), func(variable string) bool { return strings.HasPrefix(variable, "VERSION=") })
	output(t, repository, env, "make", "dist")

	name := fmt.Sprintf("switchyard-%s-%s-%s", version, runtime.GOOS, runtime.GOARCH)
	path := filepath.Join(repository, "dist", name+".tar.gz")
	archive, err := os.ReadFile(path)
	Must(t, err)
	checksum, err := os.ReadFile(path + ".sha256")
	Must(t, errors.Join(err, Equal("the checksum", string(checksum), fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), name))))

	dir := t.TempDir()
	output(t, dir, env, "tar", "-xzf", path)
	dir = filepath.Join(dir, name)
	Must(t, Equal("the contents", strings.Join(namesIn(t, dir), " "), "CHANGELOG.md CONTRIBUTING.md LICENSE README.md bin deploy docs examples licenses"))
	for _, notice := range []string{"go/LICENSE", "k8s.io/client-go/LICENSE", "github.com/prometheus/client_golang/NOTICE"} {
		_, err := os.Stat(filepath.Join(dir, "licenses", notice))
		Must(t, err)
	}
	Must(t, Equal("an untracked file is packed", slices.Contains(namesIn(t, filepath.Join(dir, "deploy")), "untracked"), false))
	packed, err := filepath.Glob(filepath.Join(repository, "dist", "*.tgz"))
	Must(t, errors.Join(err, Equal("packed charts", len(packed), 1)))
	render := func(chart string) string {
		return output(t, dir, []string{"HOME=" + t.TempDir()}, inCheckout(t, "bin", "helm"), "template", "switchyard", chart, "--set=annotator.enabled=true")
	}
	Must(t, Equal("the packed chart renders as the one that the tests install", render(packed[0]) == render(inCheckout(t, "deploy", "chart")), true))
	Must(t, Equal("the plugin runs", strings.Contains(output(t, "", nil, filepath.Join(dir, "bin", "kubectl-switchyard"), "--version"), version), true))
	checkPrograms(t, filepath.Join(dir, "bin"), dir, version)
}

func TestDistRefusesAReleaseWhoseManifestsNameOtherImages(t *testing.T) {
	command := exec.CommandContext(t.Context(), "make", "dist", "VERSION=v99.0.0")
	command.Dir, command.Env = inCheckout(t), buildEnv()
	if out, err := command.CombinedOutput(); err == nil || !strings.Contains(string(out), "change version and appVersion") {
		t.Errorf("it ended with %v, and said %s", err, out)
	}
}
