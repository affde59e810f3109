"""A real Jupyter kernel."""

import os
from contextlib import contextmanager

from jupyter_client import KernelManager


@contextmanager
def kernel(folder, environment=os.environ):
    """Gives a function that runs a cell, which must succeed, and returns its outputs by their MIME type."""
    manager = KernelManager(transport="ipc", ip=str(folder / "kernel"))
    manager.start_kernel(cwd=folder, env={**environment, "IPYTHONDIR": str(folder)})
    client = manager.blocking_client()

    def run(cell):
        shown = {}

        def hear(message):
            content = message["content"]
            for kind, text in {content.get("name"): content.get("text"), **content.get("data", {})}.items():
                shown[kind] = shown.get(kind, "") + (text or "")

        reply = client.execute_interactive(cell, output_hook=hear, timeout=120)["content"]
        assert reply["status"] == "ok", reply.get("evalue")
        return shown

    try:
        client.start_channels()
        client.wait_for_ready(120)
        yield run
    finally:
        client.stop_channels()
        manager.shutdown_kernel()
