package main

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"syscall"
	"time"

	"github.com/switchyard-k8s/switchyard/internal/wait/notify"
)

const (
	usualLatency = 2 * time.Millisecond
	// window is how many writes may be under way, as a socket's buffer allows.
	window = 1024
)

// condition is the state of a link. The zero value is a sound one.
type condition struct {
	refuses, holdsRequests, holdsReplies bool
	latency                              time.Duration
}

// link is one process's way to the broker.
type link struct {
	*world
	condition notify.Value[condition]
	// reset ends the current connection, and drops what is under way.
	reset func()
	// uses counts the dials and the packets.
	uses int
	// dead says that its process was killed.
	dead bool
}

func (w *world) newLink() *link {
	return &link{world: w, reset: func() {}}
}

// InProcessConn is how nats.go dials.
func (l *link) InProcessConn() (net.Conn, error) {
	if l.uses++; l.dead || l.condition.Load().refuses || l.broker.server == nil {
		return nil, syscall.ECONNREFUSED
	}
	far, err := l.broker.server.InProcessConn()
	if err != nil {
		return nil, err
	}
	client, near := net.Pipe()
	ctx, cancel := context.WithCancel(l.broker.life)
	l.reset = cancel
	context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })
	go l.carry(ctx, near, far, func(c condition) bool { return !c.holdsRequests })
	go l.carry(ctx, far, near, func(c condition) bool { return !c.holdsReplies })
	return client, nil
}

type packet struct {
	data []byte
	due  time.Time
}

// carry delivers in order. As with TCP, what was held back arrives even if its sender has given up.
func (l *link) carry(ctx context.Context, from, to net.Conn, flows func(condition) bool) {
	packets := make(chan packet, window)
	go func() {
		defer close(packets)
		for buffer := make([]byte, 16<<10); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			l.uses++
			packets <- packet{bytes.Clone(buffer[:n]), time.Now().Add(l.upTo(usualLatency + l.condition.Load().latency))}
		}
	}()
	for p := range packets {
		time.Sleep(time.Until(p.due))
		if _, err := l.condition.Await(ctx, flows); err == nil && ctx.Err() == nil {
			_, _ = fmt.Fprint(l.digest, time.Now().UnixNano())
			_, _ = l.digest.Write(p.data)
			_, _ = to.Write(p.data) // Nobody may be left to read it.
		}
	}
	_ = to.Close()
}
