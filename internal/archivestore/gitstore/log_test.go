package gitstore

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/testing/gittest"
)

func TestLogGivesOnlyWholeRevisionsAndHasNoDeadline(t *testing.T) {
	// The listing of this commit is more than a pipe holds, so git cannot have ended before it is read.
	remote, many := gittest.NewRemote(t), map[string]string{}
	for i := range 1000 {
		many[fmt.Sprintf("%0200d", i)] = "x"
	}
	gittest.Commit(t, remote, many)
	gittest.Commit(t, remote, map[string]string{"last": "y"})
	err := ReadHistory(t.Context(), Options{URL: remote, Timeout: time.Minute}, Version{}, func(history *History) error {
		read := func(ctx context.Context, seen func()) (sizes []int, err error) {
			for revision, err := range history.Log(ctx, history.Tip) {
				if err == nil {
					_, err = history.Blob(revision.Changes[0].After)
				}
				if err != nil {
					return sizes, err
				}
				sizes = append(sizes, len(revision.Changes))
				seen()
			}
			return sizes, nil
		}
		history.blobs.git.Timeout = time.Nanosecond
		if sizes, err := read(t.Context(), func() {}); fmt.Sprint(sizes) != "[1 1000]" || err != nil {
			t.Errorf("past the deadline it gave %v, %v", sizes, err)
		}
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		// git may still finish before the signal arrives.
		if sizes, err := read(ctx, cancel); (fmt.Sprint(sizes) != "[1]" || err == nil) && (fmt.Sprint(sizes) != "[1 1000]" || err != nil) {
			t.Errorf("cut short it gave %v, %v", sizes, err)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
