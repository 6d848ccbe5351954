package credential

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/switchyard-k8s/switchyard/event"
	"github.com/switchyard-k8s/switchyard/internal/archivefmt/manifest"
)

// Withheld stands in a file for a value that the archive does not have.
const Withheld = "switchyard.dev/withheld"

// An encrypted value is one of these, a keyed digest, a colon, and an age file in base64.
const (
	stringPrefix = "switchyard.dev/age:"
	numberPrefix = "switchyard.dev/age-number:"
)

var encrypted = regexp.MustCompile(`switchyard\.dev/age(?:-number)?:([0-9a-f]{32}):[A-Za-z0-9+/=]+`)

// IsConcealed reports whether a value stands for another.
func IsConcealed(text string) bool {
	return text == Withheld || strings.HasPrefix(text, stringPrefix) || strings.HasPrefix(text, numberPrefix)
}

// HasConcealed reports whether any of an object's values does.
func HasConcealed(object manifest.Object) (found bool) {
	walk(object, func(v value) { found = found || IsConcealed(v.Text) })
	return found
}

// HasEncrypted reports whether a file has an encrypted value.
func HasEncrypted(file []byte) bool { return encrypted.Match(file) }

// Withhold is a replacement for [Rules.Conceal].
func Withhold(Scalar) string { return Withheld }

// Keys are what values are encrypted with.
type Keys struct {
	Recipients []string
	// DigestKey tells an unchanged value, and keeps readers of the archive from testing guesses at one.
	DigestKey []byte
}

// Encrypt encrypts an object's credentials in place. Encryption is random, so a value
// that is the same as in the file that held returns keeps its text, and makes no commit.
func (r Rules) Encrypt(key event.Key, object manifest.Object, keys Keys, held func() []byte) (err error) {
	var known map[string]string
	r.Conceal(key.Resource, object, func(plain Scalar) string {
		if known == nil {
			known = map[string]string{}
			for _, match := range encrypted.FindAllStringSubmatch(string(held()), -1) {
				known[match[1]] = match[0]
			}
		}
		mac := hmac.New(sha256.New, keys.DigestKey)
		prefix := stringPrefix
		if plain.IsNumber { // Or 1234 would keep the text of "1234".
			prefix = numberPrefix
			_, _ = io.WriteString(mac, prefix)
		}
		_, _ = fmt.Fprintf(mac, "%q %q %s", keys.Recipients, key, plain.Text)
		digest := hex.EncodeToString(mac.Sum(nil)[:16])
		if known[digest] == "" {
			sealed, failure := keys.encrypt(plain.Text)
			known[digest], err = prefix+digest+":"+sealed, errors.Join(err, failure)
		}
		return known[digest]
	})
	return err
}

func (k Keys) encrypt(text string) (string, error) {
	recipients, err := age.ParseRecipients(strings.NewReader(strings.Join(k.Recipients, "\n")))
	if err != nil {
		return "", err
	}
	var sealed bytes.Buffer
	writer, err := age.Encrypt(&sealed, recipients...)
	if err != nil {
		return "", err
	}
	_, err = io.WriteString(writer, text)
	err = errors.Join(err, writer.Close())
	return base64.StdEncoding.EncodeToString(sealed.Bytes()), err
}

func decrypt(text string, identities []age.Identity) (Scalar, error) {
	sealed := text[strings.LastIndexByte(text, ':')+1:]
	reader, err := age.Decrypt(base64.NewDecoder(base64.StdEncoding, strings.NewReader(sealed)), identities...)
	if err != nil {
		return Scalar{}, err
	}
	plain, err := io.ReadAll(reader)
	return Scalar{string(plain), strings.HasPrefix(text, numberPrefix)}, err
}

// Revealed is what came of [Reveal].
type Revealed struct {
	// Values are those that were put in, which must not be shown.
	Values []string
	// Kept holds the paths of those that are the live object's.
	Kept []string
	// Withheld and Locked hold the paths of those that could not be. The latter are encrypted.
	Withheld, Locked []string
}

// Err says what is missing, or is nil.
func (r Revealed) Err() error {
	switch {
	case len(r.Locked) > 0:
		return fmt.Errorf("no age identity that was given opens %s: see --age-identity-file", strings.Join(r.Locked, ", "))
	case len(r.Withheld) > 0:
		return fmt.Errorf("the archive withholds the credential in %s: put it into the file, or create the object with it", strings.Join(r.Withheld, ", "))
	}
	return nil
}

// Reveal decrypts an object's values in place. What it cannot, it takes from the live object, which may be nil.
func Reveal(object, live manifest.Object, identities []age.Identity) (r Revealed) {
	walk(object, func(v value) {
		if !IsConcealed(v.Text) {
			return
		}
		plain, err := decrypt(v.Text, identities)
		found := err == nil
		if !found {
			plain, found = v.in(live)
			found = found && v.followsTheSame(live)
		}
		switch {
		case found && !IsConcealed(plain.Text):
			v.put(plain)
			if r.Values = append(r.Values, plain.Text); err != nil && !v.isLastApplied() {
				r.Kept = append(r.Kept, v.path())
			}
		case v.isLastApplied(): // Its tool does without.
			manifest.RemoveAnnotations(object, v.steps[2].key)
		case v.Text == Withheld:
			r.Withheld = append(r.Withheld, v.path())
		default:
			r.Locked = append(r.Locked, v.path())
		}
	})
	slices.Sort(r.Kept)
	slices.Sort(r.Withheld)
	slices.Sort(r.Locked)
	return r
}
