// Command orders is an MCP server that keeps a shop's orders in memory. Each run
// starts its own, so each begins with the same orders.
package main

import (
	"context"
	"fmt"
	"log"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type order struct {
	Item    string `json:"item"`
	Dollars int    `json:"dollars"`
	Status  string `json:"status"`
}

type request struct {
	ID int `json:"id" jsonschema:"the order's number"`
}

var (
	mu     sync.Mutex
	orders = map[int]*order{1042: {"kettle", 39, "delivered"}, 1043: {"toaster", 25, "delivered"}}
)

// handle makes a tool that applies a change to an order, and returns the order.
func handle(change func(*order) error) mcp.ToolHandlerFor[request, order] {
	return func(_ context.Context, _ *mcp.CallToolRequest, r request) (*mcp.CallToolResult, order, error) {
		mu.Lock()
		defer mu.Unlock()
		found, ok := orders[r.ID]
		if !ok {
			return nil, order{}, fmt.Errorf("there is no order %d", r.ID)
		}
		err := change(found)
		return nil, *found, err
	}
}

func refund(o *order) error {
	if o.Status == "refunded" {
		return fmt.Errorf("the %s has already been refunded", o.Item)
	}
	o.Status = "refunded"
	return nil
}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "orders", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "get_order", Description: "Look an order up."}, handle(func(*order) error { return nil }))
	mcp.AddTool(server, &mcp.Tool{Name: "refund_order", Description: "Refund an order in full."}, handle(refund))
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}
