package oncall_test

import (
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/chromedp/chromedp"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
	. "github.com/switchyard-k8s/switchyard/sandbox/internal/testbed"
)

const background = "getComputedStyle(document.body).backgroundColor"

func (d desk) checkWebView() {
	address, err := d.ServeUI(d.t.Context())
	Must(d.t, err)
	b := openBrowser(d.t, address)
	d.checkOverview(b)
	d.checkChanges(b)
	d.checkArchive(b)
	d.checkObjectsStayText(b)
	d.checkLosses(b)
}

func (d desk) checkOverview(b browser) {
	d.do("kubectl label node/worker-3 zone=b; kubectl annotate ingress/web team=shop; kubectl label svc/web tier=front")
	b.open("")
	b.see("#health", "All is well")
	b.see("#pipeline", "Watcher fresh", "annotator running", "avi-sync running", "latency", "backlog")
	b.await(`document.querySelectorAll("#lane-annotator .cells > :not(.unowned)").length`, "16")
	b.save("overview")

	// The page follows by itself, and the keyboard leads from a stuck key to its error.
	d.do(`kubectl annotate --overwrite node/worker-1 'switchyard.dev/annotator-mark={"version": 99}'`)
	d.Infra.CalicoEtcd.Server.Freeze()
	b.see("#health", "annotator has stuck keys", "calico-sync is not ready on 2 of 2")
	b.see("#lane-calico-sync", "unready", "failing")
	b.save("problems")
	d.Infra.CalicoEtcd.Server.Thaw()
	b.press("j\r")
	b.see("#use-annotator", "stuck", "has version 99", "next retry")
	b.await("location.search", "name=worker-1")
	b.save("object")
	d.do("kubectl annotate node/worker-1 switchyard.dev/annotator-mark-")
	b.see("#use-annotator", "synced", "203.0.113.1")
}

func (d desk) checkChanges(b browser) {
	d.do("kubectl create configmap prices --from-literal=tea=3 --from-literal=coffee=4")
	d.await("switchyard explain cm/prices --service archiver", "archiver: synced")
	b.press("2")
	b.see("h1", "Changes")
	b.press("/")
	b.await("document.activeElement.id", "search")
	b.press("\bprices\r") // The driver types the slash too.
	b.await("location.search", "?q=prices")
	b.see("#content", "prices", "via kubectl-create")
	b.press("j")
	d.do(`kubectl patch configmap/prices -p '{"data": {"tea": "30"}}'`)
	b.see(".diff .add", `tea: "30"`)
	b.see(".diff .del", `tea: "3"`)
	Must(d.t, Equal("other objects are listed", strings.Contains(b.see("#content", "via kubectl-patch"), "worker-1"), false))
	b.await("document.activeElement.closest('li').innerText", "created") // A new entry does not move the focus.
	b.await(`new Set([".add", ".del", ".same"].map((kind) => getComputedStyle(document.querySelector(".diff " + kind)).backgroundColor)).size`, "3")

	b.open("changes")
	b.save("changes")
	light := b.await(background, "rgb")
	b.press("t")
	b.await(background+` != "`+light+`"`, "true")
	b.press("1")
	b.see("#health", "All is well")
	b.await(background+` != "`+light+`"`, "true")
	b.save("dark")
	b.press("t")
	b.resize(420, 860)
	for _, page := range []string{"changes", "objects", "object?kind=ingress&name=broken", ""} {
		b.open(page)
		b.await(`location.href + " overflows: " + (document.documentElement.scrollWidth > innerWidth)`, "overflows: false")
	}
	b.save("narrow")
	b.resize(1360, 860)
}

func (d desk) checkArchive(b browser) {
	d.await("switchyard explain cm/prices --service archiver", "archiver: synced")
	before := gittest.Run(d.t, d.Archive, "rev-parse", "HEAD")
	d.do("kubectl delete configmap/prices; kubectl label --overwrite svc/web tier=back")
	b.open("object?kind=cm&name=prices")
	b.do(chromedp.Click(chromedp.CSS("#pages a")))
	b.await("location.search", "source=archive")
	b.see("#content", "deleted", "via kubectl-patch", "via kubectl-create")
	b.save("archive")
	restore := b.see(".restore code", "archiver restore")

	b.open("compare?namespace=default&since=" + before)
	b.see("#content", "1 deleted", "tier: back", "archiver restore --namespace default --commit "+before[:12])
	b.save("compare")
	b.open("compare?kind=cm&since=" + url.QueryEscape("2001-01-01 09:00"))
	b.see("#sum", "Before the first commit")

	d.do(restore)
	Must(d.t, Equal("the price after the offered command", d.do("kubectl get configmap/prices -o jsonpath={.data.tea}"), "30"))
}

func (d desk) checkObjectsStayText(b browser) {
	const markup, secret = `<img src=x onerror=alert(1)><a href="javascript:0">`, "hunter2two"
	d.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: '` + markup + `', annotations: {note: '</div><script>1</script>'}}}`)
	d.apply(`{apiVersion: v1, kind: Secret, metadata: {name: tls, annotations: {copy: ` + secret + `}}, type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: ` + secret + `}}`)
	d.do(`kubectl label configmap/login a=b --field-manager='<b>bold</b>'`)
	for page, text := range map[string]string{
		"": "<b>bold</b>", "changes": "</div><script>1</script>", "changes?source=archive": "</div><script>1</script>", "objects?q=onerror": markup,
		"object?kind=role&name=" + url.QueryEscape(markup): "</div><script>1</script>", "object?kind=secret&name=tls": "kubernetes.io/tls", "object?kind=cm&name=login": "<b>bold</b>",
	} {
		b.open(page)
		b.await("document.querySelector('main').textContent", text)
		b.await(`"made " + document.querySelectorAll("main img, main script, main a[href^=javascript], .program b").length`, "made 0")
		source := b.await("document.documentElement.outerHTML", "</html>")
		for _, value := range []string{"hunter2", base64.StdEncoding.EncodeToString([]byte(secret))[:12]} {
			Must(d.t, Equal("a credential is on the page "+page, strings.Contains(source, value), false))
		}
	}
}

func (d desk) checkLosses(b browser) {
	b.open("object?kind=ingress&name=broken")
	b.see("#use-avi-sync", "partly served", "missing")
	broker := d.Infra.Broker.Nodes[0]
	broker.Kill()
	b.see("#lost", "Lost the broker")
	b.see("#use-avi-sync", "partly served")
	b.press("1")
	b.see("#pulse", "Offline")
	b.save("lost")
	Must(d.t, broker.Restart())
	b.see("#pulse", "As of")
	d.do("kubectl create configmap afterwards")
	b.see("#below", "afterwards")

	d.StopUI()
	b.see("#gone:not([hidden])", "This page has lost")
}
