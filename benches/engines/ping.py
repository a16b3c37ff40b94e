"""How long vLLM's `/ping` waits while the server takes a request with many tools, again and again.

The wait is the time that the request holds the server's event loop. Both servers are up together
and take turns, one with cfgzip and one with the default backend.
"""

import argparse
import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from servers import MODEL, Server, serve

ROUNDS = 15
PAUSE_SECONDS = 0.002


def measure(server: Server, tools: list[Any]) -> tuple[float, float]:
    """The longest ping during one request for one token, and that request, in milliseconds."""
    messages = [{"role": "user", "content": "Call a tool."}]
    body = {"model": MODEL, "messages": messages, "max_tokens": 1}
    # Encoded beforehand, so that this process is free to take the times.
    content = json.dumps({**body, "tools": tools, "tool_choice": "required"}).encode()
    longest, start = 0.0, time.perf_counter()
    with ThreadPoolExecutor(1) as pool:
        request = pool.submit(server.ask, "/v1/chat/completions", content)
        while not request.done():
            before = time.perf_counter()
            server.ask("/ping")
            longest = max(longest, time.perf_counter() - before)
            time.sleep(PAUSE_SECONDS)
    status, text = request.result()
    if status != 200:
        raise SystemExit(f"the server answered {status}: {text}")
    return 1e3 * longest, 1e3 * (time.perf_counter() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lists", type=Path, nargs="+", help="JSON files of MCP tools")
    tools = [
        {
            "type": "function",
            "function": {"name": tool["name"], "parameters": tool["inputSchema"], "strict": True},
        }
        for path in parser.parse_args().lists
        for tool in json.loads(path.read_text())
    ]
    arguments = ["--tool-call-parser", "hermes"]
    with serve("vllm", arguments) as ours, serve("vllm", arguments, cfgzip=False) as default:
        rounds = [[measure(each, tools) for each in (ours, default)] for _ in range(1 + ROUNDS)]
    print(f"{len(tools)} tools; milliseconds; the median of {ROUNDS} repeats\n")
    print(
        "| Backend | Longest ping, first request | Longest ping, repeated | The repeated request |"
    )
    print("|---|---|---|---|")
    for name, (first, *rest) in zip(("cfgzip", "Default"), zip(*rounds, strict=True), strict=True):
        ping, request = map(statistics.median, zip(*rest, strict=True))
        print(f"| {name} | {first[0]:,.0f} | {ping:,.0f} | {request:,.0f} |")


if __name__ == "__main__":
    main()
