// Package moment reads a point in time as people type it.
package moment

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const day = 24 * time.Hour

var (
	agePart = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+) ?`)
	units   = map[string]time.Duration{
		"ms": time.Millisecond, "s": time.Second, "sec": time.Second, "second": time.Second, "m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "d": day, "day": day, "w": 7 * day, "week": 7 * day,
	}
	// None has the year last after two numbers, which countries read differently.
	dates  = []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	clocks = []string{"", " 15:04:05", " 15:04", " 3:04PM", " 3:04 PM", " 3PM", " 3 PM"}
	zones  = []string{"", "Z07:00", " Z07:00", "Z0700", " Z0700"}

	isoSeparator = regexp.MustCompile(`(\d)T(\d)`)
	months       = regexp.MustCompile(`^\s*[\d.]+\s*M\b`)
)

// Parse takes an age, such as "1d12h" or "2 days ago", or a date, a time of day or
// both. As for journalctl, a date alone is that day's start, and a time alone is today's.
// Nothing comes out as earlier than 1970: git takes such a time for the far future, and Go's zero time is for none.
func Parse(text string, now time.Time) (time.Time, error) {
	if months.MatchString(text) {
		return time.Time{}, fmt.Errorf("%q could be months or minutes: write 30d, or 30m", text)
	}
	at, err := parse(text, now)
	if epoch := time.Unix(0, 0); err == nil && at.Before(epoch) {
		return epoch, nil
	}
	return at, err
}

func parse(text string, now time.Time) (time.Time, error) {
	words := strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(text), ", ", " ")), " ")
	if words == "now" || words == "0" {
		return now, nil
	}
	if age, ok := parseAge(strings.TrimSuffix(words, " ago")); ok {
		return now.Add(-age), nil
	}
	today := now.Format(time.DateOnly)
	words = strings.NewReplacer("today", today, "yesterday", now.AddDate(0, 0, -1).Format(time.DateOnly), " utc", "z").Replace(words)
	words = isoSeparator.ReplaceAllString(strings.ToUpper(words), "$1 $2")
	for _, spelled := range []string{words, today + " " + words} {
		if at, ok := parseDate(spelled, now.Location()); ok {
			return at, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q is no time: give an age, as in 2h or 1d, or a date, as in 2026-03-01 09:30 or yesterday 17:00", text)
}

func parseAge(text string) (age time.Duration, ok bool) {
	const longest = 200 * 365 * day // A Duration holds little more.
	for ; text != ""; ok = true {
		part := agePart.FindStringSubmatch(text)
		if part == nil {
			return 0, false
		}
		unit, known := units[part[2]]
		if !known {
			unit, known = units[strings.TrimSuffix(part[2], "s")]
		}
		count, err := strconv.ParseFloat(part[1], 64)
		if !known || err != nil || count*float64(unit) > float64(longest-age) {
			return 0, false
		}
		age, text = age+time.Duration(count*float64(unit)), text[len(part[0]):]
	}
	return age, ok
}

func parseDate(text string, location *time.Location) (time.Time, bool) {
	for _, date := range dates {
		for _, clock := range clocks {
			for _, zone := range zones {
				if at, err := time.ParseInLocation(date+clock+zone, text, location); err == nil {
					return at, true
				}
			}
		}
	}
	return time.Time{}, false
}
