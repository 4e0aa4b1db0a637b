"""A server process that any test process can start, stop or ask about, by way of its pid file."""

import contextlib
import fcntl
import os
import signal
import socket
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=60, pause=0.05):
    """Poll `condition` until it gives something true, and return that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {seconds} s for {what}")
        time.sleep(pause)
    return value


def run(command, **options):
    """Run a command to its end and return its output. A failure carries the end of that output."""
    command = [str(part) for part in command]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{done.stdout[-6000:]}")
    return done.stdout


@dataclass
class Service:
    """The process holds a lock on its pid file while it lives, so a stale pid is never signalled."""

    name: str
    directory: Path
    command: list
    port: int | None = None
    cwd: Path | None = None
    env: dict | None = None

    @property
    def log(self):
        return self.directory / f"{self.name}.log"

    @property
    def _pid_file(self):
        return self.directory / f"{self.name}.pid"

    @property
    def pid(self):
        return int(self._pid_file.read_text())

    @property
    def running(self):
        with self._pid_file.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def start(self):
        if self.running:
            return self
        with self._pid_file.open("w") as lock, self.log.open("a") as log:
            fcntl.flock(lock, fcntl.LOCK_EX)
            process = subprocess.Popen(
                [str(part) for part in self.command],
                cwd=self.cwd,
                env=self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
            lock.write(str(process.pid))
        if self.port:
            wait_until(self._listening, f"{self.name} to listen", seconds=180)
        return self

    def _listening(self):
        if not self.running:
            raise RuntimeError(f"{self.name} stopped:\n{self.log.read_text()[-4000:]}")
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    def stop(self, how=signal.SIGTERM):
        if self.running:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, how)
            wait_until(lambda: not self.running, f"{self.name} to stop")

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()
