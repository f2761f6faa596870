"""The shop of tau.yaml: its tools, which keep their state in the workspace, and its scorer."""

import json
import sys
from pathlib import Path
from typing import Any

Orders = dict[str, dict[str, Any]]


def fresh() -> Orders:
    return {
        "W1": {"status": "pending", "address": "1 Oak Lane", "total": 42.5},
        "W2": {"status": "pending", "address": "5 Ash Street", "total": 18},
        "W3": {"status": "delivered", "address": "7 Fir Close", "total": 99},
    }


def load(workspace: str) -> Orders:
    saved = Path(workspace, "orders.json")
    return json.loads(saved.read_text()) if saved.exists() else fresh()


def act(orders: Orders, tool: str, order_id: str, address: str = "") -> dict[str, Any]:
    """The tools don't hold the agent to the shop's policy: that is what is being tested."""
    if order_id not in orders:
        sys.exit(f"there is no order {order_id}")
    if tool == "cancel_order":
        orders[order_id]["status"] = "cancelled"
    if tool == "change_address":
        orders[order_id]["address"] = address
    return orders[order_id]


def score(run: dict[str, Any]) -> dict[str, Any]:
    """The orders must be as the right actions leave them, and the customer must have been told each output."""
    right, left = fresh(), load(run["workspace"])
    for action in json.loads(run["target"]):
        act(right, action["name"], **action["kwargs"])
    said = " ".join(message.get("content") or "" for message in run["messages"] if message["role"] == "assistant")
    faults = [f"{name} is {left[name]}, not {order}" for name, order in right.items() if left[name] != order]
    faults += [f"it never said {output}" for output in json.loads(run["vars"]["outputs"]) if output not in said]
    return {"score": not faults, "detail": "; ".join(faults)}


if sys.argv[1] == "score":
    print(json.dumps(score(json.load(sys.stdin))))
else:
    orders = load(".")
    print(json.dumps(act(orders, sys.argv[1], **json.load(sys.stdin))))
    Path("orders.json").write_text(json.dumps(orders))
