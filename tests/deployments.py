"""Renders the Helm chart, and runs its pods as processes on loopback."""

import os
import shutil
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress
from pathlib import Path

import pytest
import yaml

from commands import EDGEPICK
from servers import RunningServer

DEPLOY = Path(__file__).parents[1] / "deploy"
CHART = DEPLOY / "chart"
NAME = "edgepick"


def program(name):
    if path := shutil.which(name):
        return path
    return (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not on PATH")


def run(name, *arguments, status=0, **options):
    done = subprocess.run([program(name), *arguments], capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def helm(*arguments, values, status=0):
    text = yaml.safe_dump({"image": "edgepick:test"} | values)
    return run("helm", *arguments, CHART, "--values=-", input=text, status=status)


def render(values):
    """The chart's objects, by kind and name."""
    objects = filter(None, yaml.safe_load_all(helm("template", NAME, values=values).stdout))
    return {(item["kind"], item["metadata"]["name"]): item for item in objects}


def internal_secret(folder):
    """Makes internal.pem and internal.key as docs/operating/kubernetes.md does, and gives the Secret."""
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 3650 -subj /CN=edgepick"
    run("openssl", *request.split(), "-keyout", "internal.key", "-out", "internal.pem", cwd=folder)
    cert, key = ((folder / name).read_bytes() for name in ("internal.pem", "internal.key"))
    return {"tls.crt": cert, "tls.key": key, "ca.crt": cert}


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as page:
        return page.read().decode()


def wait_until(condition, what, seconds=120):
    give_up_at = time.monotonic() + seconds
    while time.monotonic() < give_up_at:
        with suppress(OSError):  # nothing listens yet
            if condition():
                return
        time.sleep(0.1)
    pytest.fail(f"gave up waiting until {what}")


class Pod:
    def __init__(self, command, host, grpc_port, metrics_port, probe_path):
        self.target = f"{host}:{grpc_port}"
        self.metrics_url = f"http://{host}:{metrics_port}/metrics"
        self._command, self._probe_url = command, f"http://{host}:{metrics_port}{probe_path}"
        self.start()

    metric = RunningServer.metric

    def start(self):
        self.process = subprocess.Popen(self._command)

    def wait_until_ready(self):
        wait_until(lambda: self.process.poll() is not None or get(self._probe_url), f"{self.target} is ready")
        assert self.process.poll() is None

    def stop(self):
        self.process.terminate()
        self.process.wait()


class Cluster:
    """A pod gets the chart's command and files, with only the addresses, ports and mount folder changed.

    Each has a loopback address of its own. `sources` has the Secrets and ConfigMaps that a user would make.
    """

    def __init__(self, folder, values, sources=None):
        program("haproxy")
        proxy = {"maxConnections": 300} | values.get("proxy", {})  # to fit any limit on open files
        self._folder, self._objects = folder, render(values | {"proxy": proxy})
        self._sources = (sources or {}) | {
            name: {key: text.encode() for key, text in item["data"].items()}
            for (kind, name), item in self._objects.items()
            if kind == "ConfigMap"
        }
        self._ports = free_ports(2)
        self._replicas = self._objects["StatefulSet", f"{NAME}-replica"]["spec"]
        self._proxies = self._objects["Deployment", f"{NAME}-proxy"]["spec"]
        self.replicas, self.proxies = [], []

    def __enter__(self):
        try:
            for i in range(self._replicas["replicas"]):
                self.replicas.append(self._start(self._replicas, self._replica_host(i)))
            for pod in self.replicas:
                pod.wait_until_ready()
            for i in range(self._proxies["replicas"]):
                self.proxies.append(self._start(self._proxies, f"127.0.0.{i + 1}"))
            for pod in self.proxies:
                pod.wait_until_ready()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for pod in self.proxies + self.replicas:
            pod.stop()

    def wait_until_seen(self, replica, state):
        """Until every proxy holds this replica to be UP, or DOWN."""
        labels = {"proxy": f"home-{replica}", "server": "home", "state": state}
        for proxy in self.proxies:
            wait_until(lambda p=proxy: p.metric("haproxy_server_status", **labels), f"a replica is {state}")

    def replace_secret(self, mount, files):
        """Changes files, by their paths in the pod, in every pod that mounts them."""
        for folder in self._folder.glob(f"127.*/{mount}"):
            for path, data in files.items():
                (folder / path).write_bytes(data)

    def _replica_host(self, index):
        return f"127.0.1.{index + 1}"

    def _start(self, workload, host):
        pod = workload["template"]["spec"]
        (container,) = pod["containers"]
        volumes = {volume["name"]: volume for volume in pod["volumes"] or []}
        for mount in container["volumeMounts"] or []:
            self._mount(volumes[mount["name"]], Path(self._relocate(mount["mountPath"], host)), host)
        command = container.get("command", EDGEPICK) + container.get("args", [])
        command = [self._relocate(word, host).replace("$$", "$") for word in command]  # as Kubernetes does
        return Pod(command, host, *self._ports, container["readinessProbe"]["httpGet"]["path"])

    def _mount(self, volume, folder, host):
        source = volume.get("secret") or volume["configMap"]
        files = self._sources[source.get("secretName") or source["name"]]
        paths = {item["key"]: item["path"] for item in source.get("items", [])} or {key: key for key in files}
        folder.mkdir(parents=True)
        for key, path in paths.items():
            data = self._relocate(files[key].decode(), host).encode() if key == "haproxy.cfg" else files[key]
            (folder / path).write_bytes(data)

    def _relocate(self, text, host):
        for kind, name in self._objects:
            if kind == "Service" and (index := name.rpartition("-")[2]).isdecimal():
                text = text.replace(f" {name}:", f" {self._replica_host(int(index))}:")
        text = text.replace(":50051", f":{self._ports[0]}")
        text = text.replace(":9464", f":{self._ports[1]}").replace("port 9464", f"port {self._ports[1]}")
        return text.replace("0.0.0.0:", f"{host}:").replace("/etc/edgepick", f"{self._folder}/{host}")
