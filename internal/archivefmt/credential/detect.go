package credential

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
)

// maxValue is as much of a value in a text as is looked at.
const maxValue = 256

var (
	// endings are of a name in lower case, without its punctuation.
	endings = []string{"password", "passwd", "passphrase", "token", "apikey", "privatekey", "clientsecret", "secretaccesskey", "clientkeydata", "bindpw", "cookiesecret"}
	// variableEndings count only as they are spelled. In camel case they mostly name a Secret or one of its keys.
	variableEndings = []string{"_SECRET", "SECRET_KEY", "secret_key", "SECRET_KEY_BASE", "ENCRYPTION_KEY", "FERNET_KEY", "ERLANG_COOKIE", "_PASS", "_PWD"}

	// notCredentials end in one of those all the same.
	notCredentials = []string{"PROXY_PASS", "PULL_SECRET", "TLS_SECRET"}

	// notLiteral matches a switch, a reference, a template's blank, sops's ciphertext or a path. Each
	// form is closed, since a generated password may begin with any sign.
	notLiteral = regexp.MustCompile(`^((?i:true|false|yes|no|on|off|null|none)|0|-?1|~|\$[A-Z_]+|\$\w+(\.[\w-]+)+|\$\(.*\)|\$\w*\{.*\}|\{\{.*\}\}|<.*>|` +
		`\$[A-Z][A-Z0-9]*_[A-Z0-9_]+|\$[a-z]+(-[a-z]+)+|\$[a-z][a-z0-9-]*:\w+(\.[\w-]+)+|ENC\[AES256_GCM,.*|__\w+__|vault:\S+#\S+|os\.environ/\w+|!secret( .*)?|\*+|%s|(/[a-z0-9_.-]+){2,}|)$`)
	// code matches the first word of an expression or a nested structure in a text.
	code = regexp.MustCompile("^(\\$[a-z_]+|\\$[a-z][a-z0-9_]*_[a-z]+|\\$\\d|\\$[A-Z][A-Z0-9]*_[A-Z0-9_]+[/&)].*|<%=?|\\$\\w*[({].*|\\{[{%].*|`[\\w/]*|[\\[{=]|[a-z_.]+\\([\\w.]*\\)?|[a-z_]+(\\.\\w+)+\\[|u003c.*)$")
	// countOfTokens matches a name such as maxToken or COST_PER_TOKEN, but not ADMIN_TOKEN.
	countOfTokens = regexp.MustCompile(`((^|[-_.])(?i:max|min|num|per|total)|[a-z0-9](Max|Min|Num|Per|Total))([-_.].*|[A-Z][a-z].*)?(?i:token)$`)
	number        = regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	// userInfo matches what follows :// in a URL with a password.
	userInfo   = regexp.MustCompile(`^([^\s/:"]*):([^\s/"]+)@`)
	privateKey = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]*PRIVATE KEY[A-Z ]*-----`)
	// base64PEM matches a PEM file in base64, all of it, as a key may follow a certificate.
	base64PEM = regexp.MustCompile(`LS0tLS1CRUdJTi[A-Za-z0-9+/\r\n]*=*`)
	// spacedFlag matches what follows -- in a command line.
	spacedFlag = regexp.MustCompile(`^(\w[\w.-]*)[ \t]+["']?([^-\s"'\\][^\s"']*)`)
)

// idioms are the ways in which some programs take a credential, which is the pattern's last group.
// The marker spares most texts the pattern.
var idioms = []struct {
	marker  string
	pattern *regexp.Regexp
}{
	{"Bearer ", regexp.MustCompile(`Bearer ([\w.~+/-]{16,})`)},
	{"@tcp(", regexp.MustCompile(`\w:([^\s:@"]+)@tcp\(`)},
	{"assword>", regexp.MustCompile(`<\w*[Pp]assword>([^<]+)</`)},
	{"requirepass", regexp.MustCompile(`(?m)(?:^|--)[ \t]*requirepass[ \t]+"?([^\s"]+)`)},
	{"hooks.slack.com", regexp.MustCompile(`hooks\.slack\.com/services/T\w+/B\w+/(\w+)`)},
}

// isCredentialName reports whether a name ends in a word for a credential, as DB_PASSWORD does and PASSWORD_FILE does not.
func isCredentialName(name string) bool {
	if endsIn := func(ending string) bool { return strings.HasSuffix(name, ending) }; slices.ContainsFunc(variableEndings, endsIn) {
		return !slices.ContainsFunc(notCredentials, endsIn)
	}
	// That of etcd only tells its clusters apart.
	return slices.ContainsFunc(endings, func(ending string) bool { return endsInWord(name, ending) }) && !endsInWord(name, "initialclustertoken")
}

// endsInWord disregards the name's case and punctuation.
func endsInWord(name, word string) bool {
	left := len(word)
	for i := len(name) - 1; i >= 0 && left > 0; i-- {
		if name[i]|0x20 == word[left-1] {
			left--
		} else if left == len(word) || strings.IndexByte("-_.", name[i]) < 0 {
			return false
		}
	}
	return left == 0
}

func isLiteral(value string) bool { return !notLiteral.MatchString(strings.TrimSpace(value)) }

// isCount reports whether a value is a number of tokens, as a language model or a rate limiter has them.
func isCount(name, value string) bool {
	return number.MatchString(value) && countOfTokens.MatchString(name)
}

// holdsCredential looks into a text, such as a configuration file or an argument, in linear time.
func holdsCredential(text string) bool {
	return holdsPrivateKey(text) || holdsPasswordInURL(text) || holdsAssignment(text) || holdsSpacedFlag(text) || holdsIdiom(text)
}

func holdsPrivateKey(text string) bool {
	for _, encoded := range base64PEM.FindAllString(text, -1) {
		if decoded, _ := base64.StdEncoding.DecodeString(encoded); privateKey.Match(decoded) { // What comes before an error is enough.
			return true
		}
	}
	return strings.Contains(text, "AGE-SECRET-KEY-1") || (strings.Contains(text, "PRIVATE KEY") && privateKey.MatchString(text))
}

func holdsPasswordInURL(text string) bool {
	for _, rest, found := strings.Cut(text, "://"); found; _, rest, found = strings.Cut(rest, "://") {
		// The colon of ${NAME:-} begins no password.
		if match := userInfo.FindStringSubmatch(rest); match != nil && isLiteral(match[2]) && (!strings.Contains(match[1], "${") || strings.Contains(match[1], "}")) {
			return true
		}
	}
	return false
}

func holdsIdiom(text string) bool {
	for _, idiom := range idioms {
		if strings.Contains(text, idiom.marker) && slices.ContainsFunc(idiom.pattern.FindAllStringSubmatch(text, -1), func(match []string) bool { return isPlain(match[1]) }) {
			return true
		}
	}
	return false
}

// holdsSpacedFlag finds --NAME value.
func holdsSpacedFlag(text string) bool {
	for _, rest, found := strings.Cut(text, " --"); found; _, rest, found = strings.Cut(rest, " --") {
		match := spacedFlag.FindStringSubmatch(rest[:min(len(rest), maxValue)])
		if match != nil && isCredentialName(match[1]) && !strings.HasPrefix(match[1], "no-") && isPlain(match[2]) && !isCount(match[1], match[2]) {
			return true
		}
	}
	return false
}

// isPlain is isLiteral for the first word of a value in a text.
func isPlain(word string) bool { return isLiteral(word) && !code.MatchString(word) }

// holdsAssignment finds NAME=value anywhere, and NAME: value where YAML or JSON would
// have it. Both also write a variable as name: NAME, and then value: value.
func holdsAssignment(text string) bool {
	const quotes = `"'\`
	variable := "" // A credential's, if the last thing was its name.
	for start := 0; ; {
		length := strings.IndexAny(text[start:], "=:")
		if length < 0 {
			return false
		}
		sign, left := text[start+length], strings.TrimRight(text[start:start+length], quotes+" \t")
		name := left[strings.LastIndexFunc(left, func(r rune) bool { return !isNameRune(r) })+1:]
		lead := left[:len(left)-len(name)]
		first := start == 0
		if start += length + 1; sign == '=' && strings.HasPrefix(text[start:], "> ") { // PHP, Ruby and Logstash.
			start++
		}
		if variable != "" && name == "value" {
			name = variable
		}
		// After ^ it is a pattern, as for grep.
		if variable = ""; (name != "name" && !isCredentialName(name)) || strings.HasSuffix(lead, "^") {
			continue
		}
		if indent := strings.TrimRight(lead, " \t-"); sign == ':' && !strings.ContainsAny(indent[max(len(indent)-1, 0):], quotes+"\n{,") && (indent != "" || !first) {
			continue // Prose, as in "bad token: try again".
		}
		value := strings.TrimLeft(text[start:min(start+maxValue, len(text))], " \t")
		if value = strings.TrimLeft(value, quotes); strings.ContainsAny(value, quotes+" \r\n") {
			value = value[:strings.IndexAny(value, quotes+" \r\n")]
		}
		value = strings.TrimRight(value, ",;}]")
		// A bare colon is that of a port or a tag, unless it follows a key of JSON.
		assigns := sign == '=' || strings.ContainsAny(text[start:min(start+1, len(text))], quotes+" \t") ||
			(strings.HasSuffix(text[:start], `":`) && number.MatchString(value))
		switch {
		case name == "name" && isCredentialName(value):
			variable = value
		case name != "name" && assigns && isPlain(value) && !isCount(name, value):
			return true
		}
	}
}

func isNameRune(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-' || r == '.'
}
