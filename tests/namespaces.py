"""Hosts in network namespaces of their own, whose only links are a relay that delays and loses packets.

The relay copies between TUN devices, as not every kernel has netem.
"""

import asyncio
import ctypes
import fcntl
import os
import socket
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from random import Random
from threading import Thread

import pytest

from deployments import program

CLONE_NEWNET, TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x40000000, 0x400454CA, 0x1, 0x1000
LOSS = 0.02


@dataclass
class Link:
    round_trip_seconds: float
    is_cut: bool = False
    lost: int = 0


class Host(ExitStack):
    """A namespace belongs to a thread, and to the sockets and processes that the thread makes."""

    def __init__(self, address):
        super().__init__()
        self.address, self._thread = address, self.enter_context(ThreadPoolExecutor(1))

    def call(self, function, *arguments, **options):
        return self._thread.submit(function, *arguments, **options).result()

    def start(self, *command, **variables):
        process = self.enter_context(self.call(subprocess.Popen, command, env=os.environ | variables))
        self.callback(process.kill)

    def isolate(self):
        """Gives its TUN device. Call it before anything else."""
        program("ip")
        try:
            return self.call(self._isolate)
        except OSError as error:
            pytest.skip(f"cannot make a network namespace with a TUN device: {error}")

    def _isolate(self):
        if ctypes.CDLL(None, use_errno=True).unshare(CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        tun = os.open("/dev/net/tun", os.O_RDWR)
        self.callback(os.close, tun)
        fcntl.ioctl(tun, TUNSETIFF, struct.pack("16sH22x", b"tun0", IFF_TUN | IFF_NO_PI))
        for command in ("link set lo up", f"address add {self.address}/24 dev tun0", "link set tun0 up"):
            subprocess.run(["ip", *command.split()], check=True)
        return tun


class Network(ExitStack):
    def __init__(self, *addresses):
        super().__init__()
        self._links, self._tuns, self._loop = {}, {}, asyncio.new_event_loop()
        self._random = Random(0)
        self.hosts = [self.enter_context(Host(address)) for address in addresses]
        self.callback(self._loop.close)

    def start(self):
        for host in self.hosts:
            self._tuns[host.address] = tun = host.isolate()
            self._loop.add_reader(tun, self._relay, tun)
        thread = Thread(target=self._loop.run_forever)
        thread.start()
        self.callback(thread.join)
        self.callback(self._loop.call_soon_threadsafe, self._loop.stop)

    def link(self, one, other, round_trip_seconds):
        self._links[frozenset([one.address, other.address])] = link = Link(round_trip_seconds)
        return link

    def _relay(self, tun):
        packet = os.read(tun, 1 << 16)
        source, destination = socket.inet_ntoa(packet[12:16]), socket.inet_ntoa(packet[16:20])
        if not (link := self._links.get(frozenset([source, destination]))):
            return
        if link.is_cut or self._random.random() < LOSS:
            link.lost += 1
        else:
            self._loop.call_later(link.round_trip_seconds / 2, os.write, self._tuns[destination], packet)
