package infra_test

import (
	"os"
	"path/filepath"
	"testing"
)

const widgetCRD = `# A comment makes an empty document.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
`

func (c cluster) testInstallCRDs(t *testing.T) {
	ctx, root := patience(t), t.TempDir()
	write := func(file, content string) {
		must(t, os.MkdirAll(filepath.Dir(file), 0o700))
		must(t, os.WriteFile(file, []byte(content), 0o600))
	}
	t.Chdir(root)
	write("sandbox/parts/go.mod", "")
	must(t, c.InstallCRDs(ctx))

	write("deploy/crds/widgets.yaml", widgetCRD)
	must(t, c.InstallCRDs(ctx))
	must(t, c.admin.CoreV1().RESTClient().Get().AbsPath("/apis/example.com/v1/widgets").Do(ctx).Error())
	must(t, c.InstallCRDs(ctx))

	write("deploy/crds/widgets.yaml", widgetCRD+"  colour: red\n")
	wantError(t, c.InstallCRDs(ctx), "widgets.yaml", "colour")
}
