package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"

	"github.com/redis/go-redis/v9"
	"go.temporal.io/sdk/client"
	sdklog "go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"

	"github.com/catena/catena/chain"
	"github.com/catena/catena/chain/temporal"
	"github.com/catena/catena/store"
	"github.com/catena/catena/store/redisstore"
)

const taskQueue = "tickets"

func openStore(location string) (s store.Store, closeStore func(), err error) {
	if !strings.Contains(location, "://") {
		return store.Dir(location), func() {}, nil
	}
	opts, err := redis.ParseURL(location)
	if err != nil { // err is not wrapped, because its message may contain the password in location
		return nil, nil, errors.New("-store must be a directory, or a URL like redis://USER:PASSWORD@HOST:PORT/DB")
	}
	c := redis.NewClient(opts)
	return redisstore.New(c), func() { c.Close() }, nil
}

func dialTemporal(ctx context.Context, address string, stderr io.Writer) (client.Client, error) {
	logger := slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c, err := client.DialContext(ctx, client.Options{HostPort: address, Logger: sdklog.NewStructuredLogger(logger)})
	if err != nil {
		return nil, fmt.Errorf("no Temporal server at %s: %w", address, err)
	}
	return c, nil
}

// runWorker serves triage through c, up to concurrency tickets at once, until ctx is done. s stores completed calls.
func runWorker(ctx context.Context, c client.Client, triage chain.Chain[Ticket, Triage], s store.Store, concurrency int) error {
	w := worker.New(c, taskQueue, worker.Options{MaxConcurrentActivityExecutionSize: concurrency})
	temporal.Register(w, "triage", triage, s)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()
	<-ctx.Done()
	return nil
}

func newRemoteTriage(c client.Client) chain.Chain[Ticket, Triage] {
	return temporal.Remote[Ticket, Triage](c, taskQueue, "triage")
}
