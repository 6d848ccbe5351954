package credential_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"filippo.io/age"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/credential"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

func parse(t *testing.T, text string) (object manifest.Object) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &object); err != nil {
		t.Fatal(err)
	}
	return object
}

func conceals(object manifest.Object) bool {
	return credential.Rules{}.Conceal("widgets", object, credential.Withhold)
}

func TestWhichFieldsAreCredentials(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {
			`env: [{name: DB_PASSWORD, value: a}]`, `env: [{name: PGPASSWORD, value: a}]`, `env: [{name: JWT_SECRET, value: a}]`, `AWS_SECRET_ACCESS_KEY: a`,
			`spec: {apiKey: a}`, `spec: {client_secret: a}`, `data: {github-token: a}`, `args: [--password, a]`, `metadata: {annotations: {example.com/token: a}}`,
			`password: "$2a$10$abc"`, `password: "aB3(x9!Q"`, `password: "{k9Tq2x"`, `password: "=k9Tq"`, `password: "$ecret123"`, `token: /aB3/x9Q`,
			`password: 123456`, `password: 12.5`, `env: [{name: ADMIN_TOKEN, value: 123456}]`, `args: [--token, 4096]`, `maxToken: a1`, `args: [-password, a]`,
			`{superToken: 4096}`, `{MINIO_TOKEN: 4096}`, `password: $ecret-123`, `{kind: Widget, spec: {encryptedData: {password: a}}}`,
			`password: {value: a}`, `env: {DB_PASSWORD: {value: a}}`, `env: [{key: DB_PASSWORD, value: a}]`, `{bindPW: a}`, `{SECRET_KEY_BASE: a}`, `auth: {password: password}`, `secrets: {password: password}`,
			`{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, spec: {template: {data: {password: a}}}}`,
		},
		false: {
			`env: [{name: TOKEN_TTL, value: "300"}]`, `env: [{name: PASSWORD_FILE, value: /x}]`, `env: [{name: DB_PASSWORD, value: "$(OTHER)"}]`,
			`env: [{name: ALLOW_EMPTY_PASSWORD, value: "yes"}]`, `env: [{name: DB_PASSWORD, valueFrom: {secretKeyRef: {name: db, key: password}}}]`,
			`spec: {existingSecret: db, secretKey: password, automountServiceAccountToken: true, password: ""}`, `args: [--token, --verbose]`,
			`metadata: {name: "token=a", labels: {token: a}}`, `spec: {selector: {matchLabels: {token: a}}}`, `args: [token, create]`,
			`metadata: {annotations: {checksum/api_key: abc}}`, `privateKey: /etc/tls/tls.key`, `{PROXY_PASS: "http://backend", IMAGE_PULL_SECRET: regcred}`,
			`{maxToken: 4096, costPerToken: 0.002, max_output_token: 128000, maxNewToken: 9, password: true, token: 0, apiKey: -1, tokenTTL: 300}`,
			`env: [{name: MAX_TOKEN, value: "4096"}, {name: ETCD_INITIAL_CLUSTER_TOKEN, value: shop}]`, `password: "ENC[AES256_GCM,data:YQ==,type:str]"`,
			`{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, spec: {encryptedData: {password: AgB1}},
			  metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"password":"AgB1"}'}}}`,
			`passwordSecret: {name: db, password: password}`, `password: {name: TTL, value: a}`, `password: "vault:secret/data/db#pw"`, `api_key: os.environ/KEY`,
			`metadata: {annotations: {vault.hashicorp.com/agent-inject-secret-db-password: secret/data/db}}`,
			`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {description: "as in https://me:pw@host"}}`,
		},
	} {
		for _, text := range texts {
			if conceals(parse(t, text)) != want {
				t.Errorf("%s: want %v", text, want)
			}
		}
	}
}

func TestWhichTextsHoldCredentials(t *testing.T) {
	for want, texts := range map[bool][]string{
		true: {
			"postgres://app:pw@db/shop", "see https://a/ or redis://:pw@cache", "jdbc:mysql://db/shop?user=a&password=pw", "Server=db;Password=pw;",
			"-----BEGIN EC PRIVATE KEY-----\nx", "-----BEGIN PGP PRIVATE KEY BLOCK-----", "LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCg==", "AGE-SECRET-KEY-1X",
			"A=1\nDB_PASSWORD=pw\n", "[db]\r\npassword = pw\r\n", "db:\n  password: pw", "password: 'pw'", `{"a":1,"password":"pw"}`, `"{\"token\": \"pw\"}"`,
			"smtp://me@example.com:pw@host", "PASSWORD=aB3(x9!Q", "PASSWORD={k9Tq2x", "PASSWORD=$ecret123",
			"--api-key=pw", "- name: DB_PASSWORD\n  value: pw", `[{"name":"DB_PASSWORD","value":"pw"}]`, "user:\n  client-key-data: abc",
			`{"password":123456}`, `{"name":"DB_PASSWORD","value":123456}`, "password: 123456", "redis://${USER}:pw@cache", "s/^password=.*/password=pw/", "PASSWORD=pw}",
			"tls:\n  key: LS0tLS1CRUdJTiBQUklWQVRFIEtFWS0tLS0tCg==", "app -v --password hunter2 x", `app --a --token "pw"`, "secret_key = pw", "--cookie-secret=pw", "'password' => 'pw',",
			"Authorization: Bearer abcdefghijklmnop0", "app:pw@tcp(db)/shop", "<password>pw</password>", "port 1\nrequirepass pw", "https://hooks.slack.com/services/T0/B0/abc",
		},
		false: {
			"postgres://app@db:5432/shop", "https://host:8443/a@b", "postgres://app:$(PW)@db", "postgres://app:${PW}@db", "https://<user>:<password>@host",
			"-----BEGIN CERTIFICATE-----", "-----BEGIN PUBLIC KEY-----", "TOKEN_TTL=300\nPASSWORD_FILE=/x", "PASSWORD=$(cat /x)", `password: "{{ .pw }}"`,
			"it said bad token: try again", "token:\n  ttl: 300", "token = read_token()", "if token == a", `"k8s_auth_token": "__SERVICEACCOUNT_TOKEN__"`,
			"clientSecret: $dex.github.clientSecret", "password = $__env{PW}", "TOKEN=`cat /x`", `--token="$token"`, `{"token": {"ttl": 1}}`,
			"- name: TOKEN_TTL\n  value: 300", "registry.example.com/token:v1", "token:8080", "tokenFile: /var/run/token", "password=",
			"token: $chat-token", "clientSecret: $my-secret:oidc.clientSecret", "PASSWORD=$S3_PASSWORD", "token=$ec2_token", "PASSWORD=$1", "/x?token=$API_TOKEN&a=b",
			`password: <%= ENV["PW"] %>`, "redis://${PW:-}@cache", `grep -oP '^password=\K.+'`, "--initial-cluster-token=shop", "maxToken: 4096", `{"maxToken":4096}`,
			`{"password":""}`, `{"a": {"token": null}}`, `{"automountServiceAccountToken": false}`, `{"a": {"privateKey": {}}}`, `{"token": []}`, "PASSWORD=${PW}",
			"LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0tCg==", `app --password "$PW"`, "app --password $(cat /x)", "psql --no-password shop", "app --token --verbose", "app --max-token 9",
			"'password' => getenv('PW'),", `password => "${PW}"`, `password = os.environ["PW"]`, `password = remote.kubernetes.secret.db.data["pw"]`, "password: !secret db",
			"Bearer ${TOKEN}", "app:${PW}@tcp(db)/", "<password>${env.PW}</password>", "# requirepass foobared", `{"password":"\u003cchange me\u003e"}`,
		},
	} {
		for _, text := range texts {
			if conceals(manifest.Object{"text": text}) != want {
				t.Errorf("%q: want %v", text, want)
			}
		}
	}
}

const deployment = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, annotations: {kubectl.kubernetes.io/last-applied-configuration: "hunter2 gold"}},
  spec: {env: [{name: TOKEN_TTL, value: "300"}, {name: DB_PASSWORD, value: hunter2}, {name: LICENCE, value: gold}]}}`

func TestUsersAddAndExempt(t *testing.T) {
	for _, test := range []struct{ added, exempt, want string }{
		{"", "", "300 gold"},
		{"Deployment:*env.LICENCE.value", "", "300"},
		{"deployments.apps:spec", "*:*.TOKEN_TTL", "300"},
		{"deployment", "", ""},
		{"configmap", "", "300 gold"},
		{"deployment:spec.en", "", "300 gold"},
		{"", "deployment:spec.env.DB_PASSWORD", "300 hunter2 gold"},
	} {
		added, addErr := credential.ParseRules(strings.Fields(test.added))
		exempt, exemptErr := credential.ParseRules(strings.Fields(test.exempt))
		object := parse(t, deployment)
		credential.Rules{Added: added, Exempt: exempt}.Conceal("deployments.apps", object, credential.Withhold)
		var shown []string
		for _, value := range []string{"300", "hunter2", "gold"} {
			if strings.Contains(string(manifest.YAML(object)), value) {
				shown = append(shown, value)
			}
		}
		if got := strings.Join(shown, " "); got != test.want || addErr != nil || exemptErr != nil {
			t.Errorf("%+v leaves %q, %v, %v", test, got, addErr, exemptErr)
		}
	}
	exempt, _ := credential.ParseRules([]string{"*:*.PAGE_TOKEN"})
	if moved := parse(t, `metadata: {annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"password":"old"}'}}`); !(credential.Rules{Exempt: exempt}).Conceal("pods", moved, credential.Withhold) {
		t.Error("an exemption of something else leaves an old password in clear")
	}
	if _, err := credential.ParseRules([]string{"configmap:"}); err == nil {
		t.Error("an empty path was taken")
	}
}

func TestKeyBehindACertificateIsFoundInBase64(t *testing.T) {
	for length := 200; length < 203; length++ { // Each puts the key at another offset in a group of three.
		bundle := "-----BEGIN CERTIFICATE-----\n" + strings.Repeat("A", length) + "\n-----END CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\nAAAA\n"
		encoded := base64.StdEncoding.EncodeToString([]byte(bundle))
		for _, text := range []string{encoded, encoded[:76] + "\n" + encoded[76:], "pem: " + encoded + "\nother: a"} {
			if !conceals(manifest.Object{"text": text}) {
				t.Errorf("%q stays in clear", text)
			}
		}
	}
}

func TestCompressedCopyGoesWithTheCredential(t *testing.T) {
	object := parse(t, `{metadata: {annotations: {objectset.rio.cattle.io/applied: H4sIAAAA, other: kept}}, password: a}`)
	conceals(object)
	if r := credential.Reveal(object, parse(t, `{password: live}`), nil); r.Err() != nil || fmt.Sprint(object["metadata"]) != "map[annotations:map[other:kept]]" {
		t.Errorf("got %v, %v", object, r.Err())
	}
}

func TestWithheldValueIsTheLiveOneOrIsNamed(t *testing.T) {
	withheld := parse(t, deployment)
	conceals(withheld)
	object := runtime.DeepCopyJSON(withheld)
	live := parse(t, `{spec: {env: [{name: DB_PASSWORD, value: live}]}}`)
	if r := credential.Reveal(object, live, nil); r.Err() != nil || credential.HasConcealed(object) || manifest.Maps(object, "spec", "env")[1]["value"] != "live" {
		t.Errorf("got %v, %v", object, r.Err())
	}
	if err := credential.Reveal(withheld, nil, nil).Err(); !strings.Contains(fmt.Sprint(err), "in spec.env.DB_PASSWORD.value:") {
		t.Errorf("got %v", err)
	}
	for live, fits := range map[string]bool{"--password, pw, --user, al": true, "--user, bob, --password, pw": false, "--password, pw": false} {
		args := manifest.Object{"args": []any{"--password", credential.Withheld, "--user", "bob"}}
		if err := credential.Reveal(args, parse(t, "args: ["+live+"]"), nil).Err(); (err == nil) != fits {
			t.Errorf("beside %s it became %v", live, args)
		}
	}
}

func TestEncryptionLosesNothingAndRepeatsItself(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	keys := credential.Keys{Recipients: []string{identity.Recipient().String()}, DigestKey: []byte("key")}
	encrypt := func(object manifest.Object, held []byte) []byte {
		object = runtime.DeepCopyJSON(object)
		if err := (credential.Rules{}).Encrypt(event.Key{Resource: "deployments.apps", Name: "web"}, object, keys, func() []byte { return held }); err != nil {
			t.Fatal(err)
		}
		return manifest.YAML(object)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var previous []byte
	for i := range 30 {
		object, password := parse(t, deployment), fmt.Sprint("hunter2-", i)
		for range random.IntN(20) {
			password += string(rune(random.IntN(0x300)))
		}
		manifest.Maps(object, "spec", "env")[1]["value"] = password
		file := encrypt(object, previous)
		if strings.Contains(string(file), "hunter2") || string(file) == string(previous) || string(encrypt(object, file)) != string(file) {
			t.Fatalf("%q gave\n%s", password, file)
		}
		if err := credential.Reveal(parse(t, string(file)), nil, nil).Err(); !strings.Contains(fmt.Sprint(err), "--age-identity-file") {
			t.Errorf("without the identity: %v", err)
		}
		restored := parse(t, string(file))
		if credential.Reveal(restored, nil, []age.Identity{identity}); !reflect.DeepEqual(restored, object) {
			t.Fatalf("%q came back as %v", password, restored)
		}
		previous = file
	}
}

func TestNumbersComeBackAsNumbers(t *testing.T) {
	identity, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	keys := credential.Keys{Recipients: []string{identity.Recipient().String()}, DigestKey: []byte("key")}
	live := manifest.Object{"password": int64(123456), "token": "123456", "apiKey": 123456.5, "passwd": int64(1<<63 - 1), "passphrase": 1e21, "maxToken": int64(4096)}
	encrypt := func(held []byte) []byte {
		object := runtime.DeepCopyJSON(live)
		if err := (credential.Rules{}).Encrypt(event.Key{Resource: "widgets", Name: "a"}, object, keys, func() []byte { return held }); err != nil {
			t.Fatal(err)
		}
		return manifest.YAML(object)
	}
	file := encrypt(nil)
	if strings.Count(string(file), "switchyard.dev/age-number:") != 4 || string(encrypt(file)) != string(file) {
		t.Errorf("got\n%s", file)
	}
	decrypted, withheld := parse(t, string(file)), runtime.DeepCopyJSON(live)
	conceals(withheld)
	credential.Reveal(decrypted, nil, []age.Identity{identity})
	if r := credential.Reveal(withheld, live, nil); len(r.Kept) != 5 || !reflect.DeepEqual(withheld, live) || !reflect.DeepEqual(decrypted, live) {
		t.Errorf("the live values became %#v, and the encrypted ones %#v", withheld, decrypted)
	}
}

func TestMaskHidesNumbersAndWhatEitherVersionConceals(t *testing.T) {
	before, after := credential.Mask(parse(t, `{password: 1234, licence: gold}`), parse(t, `{password: 5678, licence: `+credential.Withheld+`}`), nil)
	if got := fmt.Sprint(before, after); got != "map[licence:(hidden) password:(hidden)] map[licence:(hidden, changed) password:(hidden, changed)]" {
		t.Errorf("got %s", got)
	}
}

func BenchmarkConceal(b *testing.B) {
	for _, piece := range []string{"x", "key: value\n", "token:", "://a:", "name="} {
		object := manifest.Object{"text": strings.Repeat(piece, 1<<20/len(piece))}
		b.Run(fmt.Sprintf("%q", piece), func(b *testing.B) {
			b.SetBytes(1 << 20)
			for b.Loop() {
				conceals(object)
			}
		})
	}
}
