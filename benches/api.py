"""Calls an agent's HTTP port with JSON."""

import json
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from brokers import Broker


def call(agent: Broker, method: str, path: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    request = Request(f"http://{agent.http}{path}", data, {"Content-Type": "application/json"}, method=method)
    with build_opener(ProxyHandler({})).open(request) as answer:
        return json.loads(answer.read() or "null")


def register_schema(agent: Broker, topic: str, schema: str) -> int:
    """For the topic's values. Gives the schema's id."""
    return int(call(agent, "POST", f"/subjects/{topic}-value/versions", {"schema": schema})["id"])
