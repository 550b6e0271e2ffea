package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
)

// An Order is sent to the model as JSON.
type Order struct {
	ID     int    `json:"id"`
	Item   string `json:"item"`
	Status string `json:"status"`
}

// An OrderRef holds the arguments of cancel_order.
type OrderRef struct {
	ID int `json:"id" jsonschema_description:"From list_orders."`
}

// A shop is an in-memory order database.
type shop struct {
	mu     sync.Mutex // the tool calls of one response run in parallel
	orders []Order
	log    io.Writer // receives one line per tool call
}

func newShop(log io.Writer) *shop {
	return &shop{log: log, orders: []Order{{1041, "teapot", "shipped"}, {1042, "kettle", "packing"}}}
}

func (s *shop) listOrders(context.Context, struct{}) ([]Order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	fmt.Fprintf(s.log, "[%d orders were listed]\n", len(s.orders))
	return slices.Clone(s.orders), nil
}

// cancelOrder cancels the order ref.ID. A returned error is sent to the model as the tool result.
func (s *shop) cancelOrder(_ context.Context, ref OrderRef) (Order, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.IndexFunc(s.orders, func(o Order) bool { return o.ID == ref.ID })
	var err error
	switch {
	case i < 0:
		err = fmt.Errorf("there is no order %d", ref.ID)
	case s.orders[i].Status == "shipped":
		err = fmt.Errorf("order %d has been shipped", ref.ID)
	default:
		s.orders[i].Status = "cancelled"
		fmt.Fprintf(s.log, "[order %d was cancelled]\n", ref.ID)
		return s.orders[i], nil
	}
	fmt.Fprintf(s.log, "[%v]\n", err)
	return Order{}, err
}
