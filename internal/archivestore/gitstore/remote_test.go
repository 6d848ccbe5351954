package gitstore_test

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/switchyard-k8s/switchyard/internal/archivestore/gitstore"
	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	"github.com/switchyard-k8s/switchyard/internal/testing/tooltest"
)

// asSaved writes a file as an editor on Windows would.
func asSaved(t *testing.T, content string) string {
	return gittest.WriteFile(t, filepath.Join(t.TempDir(), "a file"), "\ufeff"+strings.ReplaceAll(content+"\n", "\n", "\r\n"))
}

// commandLines returns those of every process that mention the text.
func commandLines(text string) (lines []string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if line, _ := os.ReadFile(path); bytes.Contains(line, []byte(text)) {
			lines = append(lines, string(line))
		}
	}
	return lines
}

func TestHTTPSCredentialsComeFromFilesAndCanBeRotated(t *testing.T) {
	remote := gittest.NewRemote(t)
	server := gittest.Serve(t, remote, httptest.NewTLSServer)
	options := gitstore.Options{URL: server.Remote, Username: gittest.Username, PasswordFile: asSaved(t, gittest.Password)}
	if err := newWriter(t, options).try("a", "1"); err == nil || !strings.Contains(err.Error(), "certificate") {
		t.Errorf("an unknown CA gave %v", err)
	}
	options.CAFile = gittest.WriteFile(t, filepath.Join(t.TempDir(), "ca"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	options.PasswordFile = asSaved(t, "expired")
	w := newWriter(t, options)
	if err := w.try("a", "1"); err == nil || !strings.Contains(err.Error(), "Authentication failed") || strings.Contains(err.Error(), "expired") {
		t.Errorf("a wrong password gave %v", err)
	}
	gittest.WriteFile(t, options.PasswordFile, gittest.Password)
	w.put("a", "1")
	expectFiles(t, remote, "a")
}

func TestCase9HungRemoteLeavesNoProcessAndShowsNoPassword(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it reads /proc")
	}
	remote := gittest.NewRemote(t)
	server := gittest.Serve(t, remote, httptest.NewServer)
	address, _ := url.Parse(server.Remote)
	address.User = url.UserPassword(gittest.Username, gittest.Password)
	w := newWriter(t, gitstore.Options{URL: address.String(), Timeout: 3 * time.Second})

	var seen atomic.Pointer[[]string]
	server.Intercept(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		seen.Store(new(commandLines(address.Host)))
		<-r.Context().Done()
	})
	err := w.try("a", "1")
	if err == nil || !strings.Contains(err.Error(), "--git-timeout") || seen.Load() == nil {
		t.Fatalf("got %v", err)
	}
	if len(*seen.Load()) < 2 || len(commandLines(address.Host)) > 0 {
		t.Errorf("while it hung there were %q, and now there are %q", *seen.Load(), commandLines(address.Host))
	}
	server.Intercept(nil)
	newWriter(t, gitstore.Options{URL: address.String(), Dir: w.dir}).put("a", "1")
	config, _ := os.ReadFile(filepath.Join(w.dir, ".git", "config"))
	if exposed := strings.Join(*seen.Load(), " ") + err.Error() + string(config); strings.Contains(exposed, "word") {
		t.Errorf("the password is in %q", exposed)
	}
}

func TestLostReplyToAPushMakesNoSecondCommit(t *testing.T) {
	remote := gittest.NewRemote(t)
	server := gittest.Serve(t, remote, httptest.NewServer)
	server.Intercept(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if gittest.IsPush(r) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	newWriter(t, gitstore.Options{URL: server.Remote, Username: gittest.Username, PasswordFile: asSaved(t, gittest.Password)}).put("a", "1")
	expect(t, remote, "1", "rev-list", "--count", "HEAD")
}

func newSigner(t *testing.T) (signer ssh.Signer, privateKey string) {
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	signer, err = ssh.NewSignerFromKey(key)
	must(t, err)
	return signer, string(pem.EncodeToMemory(block))
}

// serveSSH runs git's own two programs on the remote, for one client key.
func serveSSH(t *testing.T, remote string, host ssh.Signer, client ssh.PublicKey) (address string) {
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if !bytes.Equal(key.Marshal(), client.Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	config.AddHostKey(host)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	session := func(channel ssh.Channel, requests <-chan *ssh.Request) {
		defer func() { _ = channel.Close() }()
		for request := range requests {
			if _ = request.Reply(true, nil); request.Type != "exec" {
				continue
			}
			command := exec.Command("git", "upload-pack", remote)
			if bytes.Contains(request.Payload, []byte("receive-pack")) {
				command.Args[1] = "receive-pack"
			}
			// Version 2 is what tells a client the branch of an empty repository.
			command.Env, command.Stdout = append(os.Environ(), "GIT_PROTOCOL=version=2"), channel
			stdin, _ := command.StdinPipe()
			go func() { _, _ = io.Copy(stdin, channel); _ = stdin.Close() }()
			_ = command.Run()
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Code uint32 }{uint32(command.ProcessState.ExitCode())}))
			return
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, channels, requests, err := ssh.NewServerConn(conn, config); err == nil {
				go ssh.DiscardRequests(requests)
				if opening, ok := <-channels; ok {
					if channel, requests, err := opening.Accept(); err == nil {
						go session(channel, requests)
					}
				}
			}
		}
	}()
	return listener.Addr().String()
}

func TestSSHKeyAndHostKeysComeFromFiles(t *testing.T) {
	tooltest.Find(t, "ssh")
	remote := gittest.NewRemote(t)
	host, _ := newSigner(t)
	client, clientKey := newSigner(t)
	address := serveSSH(t, remote, host, client.PublicKey())
	options := gitstore.Options{
		URL: "ssh://git@" + address + "/remote.git", SSHKeyFile: asSaved(t, clientKey),
		KnownHostsFile: asSaved(t, knownhosts.Line([]string{address}, client.PublicKey())),
	}
	if err := newWriter(t, options).try("a", "1"); err == nil || !strings.Contains(err.Error(), "Host key verification failed") {
		t.Errorf("an impostor gave %v", err)
	}
	options.KnownHostsFile = asSaved(t, knownhosts.Line([]string{address}, host.PublicKey()))
	newWriter(t, options).put("a", "1")
	expectFiles(t, remote, "a")
}
