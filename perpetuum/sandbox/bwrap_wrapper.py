"""Bubblewrap with `allow.ports` and `allow.gpu`, for which neither the runtime nor Codex has a setting.

It runs as `python -I -S bwrap_wrapper.py outside PLAN ARGUMENT...`, with bubblewrap's own arguments.
For the ports it runs once more, inside and before the command. There it listens on the sandbox's loopback,
and hands the sockets to a process outside, which joins each connection to the same port of the machine.
"""

import json
import os
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path

_MOST_SOCKETS = 253  # The kernel passes no more in one message.


def outside(bwrap: str, devices: list[str], ports: list[int], words: list[str]) -> None:
    if "--" in words:  # Without a command, the caller only asks what bubblewrap can do.
        options, command = words[: words.index("--")], words[words.index("--") + 1 :]
        for device in (str(path) for pattern in devices for path in Path("/").glob(pattern.lstrip("/"))):
            options += ["--dev-bind", device, device]
        if ports and "--unshare-net" in options:
            name = command[0]
            if "--argv0" in options:  # It is meant for the command, not for Python.
                at = options.index("--argv0")
                name, options = options[at + 1], options[:at] + options[at + 2 :]
            plan = json.dumps({"channel": _start_relay(ports), "ports": ports, "name": name})
            command = [sys.executable, "-I", "-S", __file__, "inside", plan, *command]
        words = [*options, "--", *command]
    _become(bwrap, [bwrap, *words])


def inside(channel: int, ports: list[int], name: str, words: list[str]) -> None:
    listeners = [socket.create_server(("127.0.0.1", port), backlog=socket.SOMAXCONN) for port in ports]
    with suppress(OSError):  # To some programs, `localhost` is only ::1. Some machines have no IPv6.
        listeners += [socket.create_server(("::1", port), family=socket.AF_INET6) for port in ports]
    with socket.socket(fileno=channel) as out:
        socket.send_fds(out, [b"."], [each.fileno() for each in listeners])
    _become(words[0], [name, *words[1:]])


def _become(program: str, words: list[str]) -> None:
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a program would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execvp(program, words)


def _start_relay(ports: list[int]) -> int:
    """Return the descriptor through which the new process takes the listening sockets."""
    ours, theirs = socket.socketpair()
    parent = os.getpid()
    if os.fork():
        theirs.set_inheritable(True)
        return theirs.detach()
    try:
        # Whoever reads the command's output waits until nobody holds its pipes.
        os.closerange(0, ours.fileno())
        os.closerange(ours.fileno() + 1, max(map(int, os.listdir("/proc/self/fd"))) + 1)  # noqa: PTH208
        listeners = [socket.socket(fileno=each) for each in socket.recv_fds(ours, 1, _MOST_SOCKETS)[1]]
        _relay([each for each in listeners if each.getsockname()[1] in ports], parent)
    finally:
        os._exit(0)


def _relay(listeners: list[socket.socket], bubblewrap: int) -> None:
    while listeners:
        is_over = os.getppid() != bubblewrap
        waiting = select.select(listeners, [], [], 0 if is_over else 0.1)[0]
        if is_over and not waiting:
            break
        for listener in waiting:
            with suppress(OSError):
                threading.Thread(target=_join, args=(listener.accept()[0], listener.getsockname()[1])).start()
    for thread in threading.enumerate()[1:]:  # What the command sent last may still be on its way.
        thread.join(1)


def _join(client: socket.socket, port: int) -> None:
    with client, suppress(OSError), socket.create_connection(("localhost", port)) as server:
        back = threading.Thread(target=_copy, args=(server, client))
        back.start()
        _copy(client, server)
        back.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65536):
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_WR)


if __name__ == "__main__":
    (outside if sys.argv[1] == "outside" else inside)(**json.loads(sys.argv[2]), words=sys.argv[3:])
