// Package escape keeps text from acting on a terminal, or from hiding in a page.
package escape

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Line spells out all that is not graphic, line breaks and tabs included.
func Line(text string) string { return spell(text, "") }

// Lines is [Line] that keeps those two.
func Lines(text string) string { return spell(text, "\n\t") }

func spell(text, kept string) string {
	var out strings.Builder
	out.Grow(len(text))
	for _, r := range text { // An invalid byte comes as U+FFFD.
		if unicode.IsGraphic(r) || strings.ContainsRune(kept, r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return out.String()
}

// JSON escapes what encoding/json leaves raw, such as the one-byte CSI, and keeps the value.
func JSON(document string) string {
	var out strings.Builder
	for _, r := range document {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
