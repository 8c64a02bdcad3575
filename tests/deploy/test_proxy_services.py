"""The systemd units, and the Compose file's services for the proxies."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from deployments import DEPLOY, run, wait_until
from namespaces import Host
from proxy_fleet import Running

BIN = Path(sys.executable).parent


@pytest.mark.parametrize("name", ["edge", "proxy"])
def test_systemd_accepts_the_unit_and_finds_it_confined(name, tmp_path):
    unit = tmp_path / f"edgepick-{name}.service"
    unit.write_text((DEPLOY / "systemd" / unit.name).read_text().replace("/opt/edgepick/bin", str(BIN)))
    assert unit.name not in run("systemd-analyze", "verify", unit).stderr  # a misspelt key only warns
    run("systemd-analyze", "security", "--offline=true", "--threshold=20", unit)


def test_the_compose_files_commands_carry_a_request():
    """With the image's variables, on one host that stands for every service's."""
    text = re.sub(r"\b(edgepick|model|edge)(:\d+)", r"127.0.0.1\2", (DEPLOY / "compose.yaml").read_text())
    services = yaml.safe_load(text.replace("[python, /", f"[python, {DEPLOY}/"))["services"]
    variables = dict(re.findall(r"(EDGEPICK_\w+)=(\S+)", (DEPLOY.parent / "Dockerfile").read_text()))
    with Host("192.0.2.1") as host:
        host.isolate()
        for service in map(services.get, ["edgepick", "model", "edge", "proxy"]):
            name, *arguments = service.get("entrypoint", ["edgepick"]) + service.get("command", [])
            host.start(BIN / name, *arguments, **variables)
        proxy = Running("127.0.0.1:8470", None, [])
        wait_until(lambda: host.call(proxy.call).status == 200, "a request is answered", seconds=300)
        assert json.loads(host.call(proxy.call, b"image").body) == {"received_bytes": 5}
        _, name, *arguments = services["edge"]["healthcheck"]["test"]
        host.call(subprocess.run, [BIN / name, *arguments], env={}, check=True)
