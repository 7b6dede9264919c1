"""Runs the manual's Python as it is printed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/pytorch.md"])
def test_the_pages_code_runs(page, clicks, monkeypatch):
    blocks = re.findall(
        r"^```python\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE
    )
    assert blocks
    Path("page.py").write_text("".join(blocks))
    clicks.to_csv("clicks.tsv", sep="\t", index=False)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = [
        "-m",
        "torch.distributed.run",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
    ]
    launcher = torchrun if "pytorch" in page else []
    subprocess.run([sys.executable, *launcher, "page.py"], check=True, timeout=300)
