"""Starts a real vLLM or SGLang server with a small model, on the CPU and the loopback address."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
HOST = "127.0.0.1"
_START_SECONDS = 600
_STOP_SECONDS = 30
_LINES = Path(__file__).with_suffix(".env").read_text().splitlines()
_ENVIRONMENT = dict(line.split("=") for line in _LINES if not line.startswith("#"))
_COMMANDS = {
    "vllm": f"vllm.entrypoints.cli.main serve {MODEL} --enforce-eager --max-model-len 4096"
    " --max-num-seqs 16 --dtype bfloat16 --enable-auto-tool-choice",
    "sglang": f"sglang.launch_server --model-path {MODEL} --device cpu"
    " --attention-backend torch_native --sampling-backend pytorch --disable-overlap-schedule"
    " --max-total-tokens 8192 --context-length 4096",
}


@dataclass(frozen=True)
class Server:
    engine: str
    port: int
    log: Path

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/v1"

    def ask(self, path: str, json: bytes | None = None) -> tuple[int, str]:
        connection = HTTPConnection(HOST, self.port, timeout=_START_SECONDS)
        try:
            connection.request(
                "POST" if json else "GET", path, json, {"Content-Type": "application/json"}
            )
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()


@contextmanager
def serve(
    engine: str, arguments: Sequence[str], *, cfgzip: bool = True, options: str = ""
) -> Iterator[Server]:
    """`options` is CFGZIP_OPTIONS. Without `cfgzip`, the engine has its default backend."""
    with socket.create_server((HOST, 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", *_COMMANDS[engine].split(), *arguments]
    command += ["--host", HOST, "--port", str(port)]
    if cfgzip and engine == "sglang":
        command += ["--grammar-backend", "cfgzip"]
    with tempfile.TemporaryDirectory() as folder:
        server = Server(engine, port, Path(folder, "log"))
        environment = {**os.environ, **_ENVIRONMENT} | {
            "CFGZIP_CACHE": "",
            "CFGZIP_OPTIONS": options,
            "SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE": f"file://{folder}/rendezvous",
            "TMPDIR": folder,
            "VLLM_PLUGINS": "cfgzip" if cfgzip and engine == "vllm" else "",
        }
        with server.log.open("w") as log:
            process = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, start_new_session=True
            )
        try:
            _wait_until_ready(server, process)
            yield server
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_STOP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _wait_until_ready(server: Server, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(ConnectionError):
            if server.ask("/health")[0] == 200:
                return
        time.sleep(0.5)
    raise RuntimeError(f"{server.engine} did not start:\n{server.log.read_text()[-8000:]}")
