"""The namespaces of a throwaway host, and running programs in them."""

from __future__ import annotations

import contextlib
import itertools
import os
import shlex
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from .image import Image

CHECKOUT = Path(__file__).resolve().parents[2]
SOURCE = "/usr/src/paddock"  # the checkout, read-only, as the host sees it
CACHE = Path("/var/cache/paddock-throwaway")
PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PATIENCE = 60  # seconds; only a hang should reach it

Command = str | Sequence[str]
T = TypeVar("T")

# nohup, "&" and perf ignore or block signals, which every program inside would inherit. A handler
# is not inherited.
signal.pthread_sigmask(signal.SIG_SETMASK, ())
for _number in (signal.SIGHUP, signal.SIGINT, signal.SIGQUIT):
    if signal.getsignal(_number) == signal.SIG_IGN:
        signal.signal(_number, lambda *_: None)


def wait_for(condition: Callable[[], T], what: str = "a condition", timeout: float = 20) -> T:
    """Poll until `condition` gives something true, and return that. The longer it takes, the less
    often it asks, since most conditions start programs."""
    start = time.monotonic()
    while not (value := condition()):
        if (waited := time.monotonic() - start) > timeout:
            raise TimeoutError(f"waited {timeout} s for {what}")
        time.sleep(min(0.005 + waited / 4, 0.4))
    return value


def as_argv(command: Command) -> list[str]:
    """A string is a bash script; anything else is an argv."""
    return ["bash", "-c", command] if isinstance(command, str) else [str(word) for word in command]


class Result(subprocess.CompletedProcess):
    """A finished command, with its output as text."""

    def ok(self) -> str:
        """Standard output, or an error that shows everything if the command failed."""
        if self.returncode != 0:
            raise AssertionError(
                f"{shlex.join(self.args)}: exit {self.returncode}\n{self.stdout}{self.stderr}"
            )
        return self.stdout


class Process(subprocess.Popen):
    """A program inside. `pid` is nsenter's; signals go to the program itself."""

    def outer_pid(self) -> int:
        """The program's process ID as the machine sees it; 0 once it has ended."""
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children")
        wait_for(lambda: self.poll() is not None or children.read_text(), "nsenter to fork")
        return int(children.read_text() or 0) if self.returncode is None else 0

    def send_signal(self, sig: int) -> None:
        if pid := self.outer_pid():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, sig)
            if sig in (signal.SIGCONT, signal.SIGKILL):
                os.kill(self.pid, signal.SIGCONT)  # nsenter stops when its child does

    def result(self, input: str = "", timeout: float = PATIENCE) -> Result:
        """Wait for the end of the program and of its output. Death by signal N gives 128 + N."""
        try:
            stdout, stderr = self.communicate(input, timeout)
        finally:
            self.kill()
        status = self.returncode
        return Result(self.args, 128 - status if status < 0 else status, stdout, stderr)


def _own_cgroup() -> Path:
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    root = next(fields[1] for fields in mounts if fields[2] == "cgroup2")
    return Path(root + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


def _remove_cgroup(path: Path) -> bool:
    for folder, _, _ in os.walk(path, topdown=False):
        with contextlib.suppress(OSError):
            os.rmdir(folder)
    return not path.exists()


def _make_cgroup(serial: int) -> Path:
    """Also removes the empty ones of runs that were killed."""
    parent = _own_cgroup()
    for old in parent.glob("paddock-throwaway-*"):
        if not Path("/proc", old.name.split("-")[2]).exists():
            _remove_cgroup(old)
    path = parent / f"paddock-throwaway-{os.getpid()}-{serial}"
    path.mkdir()
    return path


class Namespaces:
    """An overlay of the machine's root, in its own mount, PID, network, IPC, UTS and cgroup
    namespaces. All of it goes with close(), or when this process dies."""

    _serials = itertools.count()

    def __init__(
        self,
        layer: Path | None = None,
        build: Path | None = None,
        debs: Path | None = None,
        image: Image | None = None,
    ) -> None:
        if os.geteuid() != 0:
            raise PermissionError("a throwaway host needs root; use sudo")
        (CACHE / "stage").mkdir(parents=True, exist_ok=True)
        self.environment = {"PATH": PATH, "HOME": "/root", "LANG": "C.UTF-8", "TERM": "xterm"}
        self._spawned: list[Process] = []
        self._cgroup = _make_cgroup(next(self._serials))
        self._init = self._start(
            [*(image.enter if image else []),
             "unshare", "--mount", "--pid", "--net", "--ipc", "--uts", "--cgroup", "--kill-child",
             Path(__file__).with_name("init"), CACHE / "stage", CHECKOUT,
             debs or "", layer or "", build or "", image.folder if image else ""],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            start_new_session=True,
        )  # fmt: skip
        if (said := self._init.stdout.readline()) != "ready\n":
            said += self._init.communicate()[0]
            _remove_cgroup(self._cgroup)
            raise RuntimeError(f"the throwaway host did not start:\n{said}")
        self.pid = self._init.outer_pid()

    def __enter__(self) -> Namespaces:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.pid, signal.SIGKILL)
        for process in self._spawned:
            subprocess.Popen.send_signal(process, signal.SIGCONT)
        for process in (*self._spawned, self._init):
            with contextlib.suppress(BrokenPipeError), process:
                process.wait()
        wait_for(lambda: _remove_cgroup(self._cgroup), "the host's processes to end")

    def _start(self, argv: Sequence[str | Path], **options: Any) -> Process:
        """In the host's control group. A preexec_fn would make Python copy itself each time."""
        script = 'echo 0 > "$0" && unset PWD && exec "$@"'
        return Process(as_argv(["sh", "-c", script, self._cgroup / "cgroup.procs", *argv]), umask=0o022, **options)

    def image(self) -> Image:
        """A copy of the files, which nothing may be writing."""
        return Image(self.pid, CACHE / "stage/upper", CACHE / "image")

    def as_user(self, user: str, command: Command) -> list[str]:
        """An argv that runs a command under an account's IDs, through neither PAM nor its shell."""
        local = Path(f"/proc/{self.pid}/root/etc/passwd").read_text().splitlines()
        entry = next((line for line in local if line.startswith(f"{user}:")), None)
        _, _, uid, gid, _, home, shell = (entry or self.run(["getent", "passwd", user]).ok()[:-1]).split(":")
        return ["setpriv", f"--reuid={uid}", f"--regid={gid}", "--init-groups", "env",
                f"HOME={home}", f"USER={user}", f"LOGNAME={user}", f"SHELL={shell}",
                *as_argv(command)]  # fmt: skip

    def popen(
        self,
        command: Command,
        *,
        user: str | None = None,
        cwd: str = "/",
        env: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Process:
        """Start a command that the caller ends. Other options are those of subprocess.Popen."""
        assignments = [f"{name}={value}" for name, value in (env or {}).items()]
        argv = ["env", *assignments, *as_argv(command)] if env else as_argv(command)
        options = {"text": True, "errors": "backslashreplace", "start_new_session": True, **options}
        return self._start(
            ["nsenter", f"--target={self.pid}", "--mount", "--pid", "--net", "--ipc", "--uts",
             "--cgroup", f"--wdns={cwd}", *(self.as_user(user, argv) if user else argv)],
            env=self.environment, **options,
        )  # fmt: skip

    def spawn(self, command: Command, **options: Any) -> Process:
        """Start a command in the background, with pipes for stdio. It ends with the host."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._spawned.append(self.popen(command, **{**pipes, **options}))
        return self._spawned[-1]

    def run(
        self, command: Command, *, input: str = "", timeout: float = PATIENCE, **options: Any
    ) -> Result:
        """Run a command, as root unless `user` is given."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        result = self.popen(command, **pipes, **options).result(input, timeout)
        result.args = as_argv(command)
        return result

    def write(self, path: str, text: str, *, mode: int = 0o644, user: str | None = None) -> None:
        """Replace a file by rename, making its folders. They belong to `user`, or to root."""
        script = 'mkdir -p "${1%/*}" && cat > "$1~" && chmod "$2" "$1~" && mv -fT "$1~" "$1"'
        self.run(["sh", "-c", script, "write", path, f"{mode:o}"], input=text, user=user).ok()

    def read(self, path: str) -> str:
        return self.run(["cat", path]).ok()

    def exists(self, path: str) -> bool:
        return self.run(["stat", path]).returncode == 0

    def interact(self, command: str) -> int:
        """Run a command on this process's own stdio; on a terminal, it gets one of the host's."""
        argv = ["script", "-qec", command, "/dev/null"] if os.isatty(0) else command
        return self.popen(argv, start_new_session=False).wait()
