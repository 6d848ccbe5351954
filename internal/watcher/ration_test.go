package watcher

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestRationHoldsSlowAndQuickWorkToItsShare(t *testing.T) {
	for _, each := range []time.Duration{time.Millisecond, 20 * time.Millisecond, lookUpTimeout} {
		synctest.Test(t, func(t *testing.T) {
			r := newRation(0.1, 3*time.Second)
			var spent time.Duration
			for began := time.Now(); time.Since(began) < time.Minute; time.Sleep(time.Millisecond) {
				r.spend(func() {
					time.Sleep(each)
					spent += each
				})
			}
			if want := 9 * time.Second; (spent - want).Abs() > lookUpTimeout {
				t.Errorf("work of %v took %v of a minute, want %v", each, spent, want)
			}
		})
	}
}
