"""`paddock audit` does not pass over records that are still in paddock-log's queue."""

import json

import pytest
from record_support import QUEUE, audit

pytestmark = pytest.mark.packages("strace")


@pytest.fixture
def log(host):
    """The id of paddock-log."""
    host.shell("true").ok()
    host.record("exit")
    return host.run("pgrep -x paddock-log").ok().strip()


@pytest.mark.parametrize("program, call", [("paddock-log", "sendmsg"), ("systemd-journal", "recvmsg")])
def test_it_waits_for_a_log_that_a_slow_journald_holds_up(host, log, program, call):
    host.run(["kill", "-STOP", log]).ok()
    host.shell("for n in {1..50}; do /bin/echo $n; done").ok()
    brake = host.spawn(f"exec strace -p $(pgrep -x {program}) -o /dev/null -e inject={call}:delay_enter=100ms")
    assert "attached" in brake.stderr.readline()
    host.run(["kill", "-CONT", log]).ok()
    started = [record["PADDOCK_ARGV"] for record in audit(host, "--event=exec")]
    assert started[-50:] == [f"/bin/echo {n}" for n in range(1, 51)]


def test_it_names_the_queue_of_a_log_that_stands_still(host, log):
    host.run(["kill", "-STOP", log]).ok()
    host.shell("/bin/echo late").ok()
    result = host.run("paddock audit --summary --json")
    assert json.loads(result.ok())["unread"] == [QUEUE]
    assert "paddock-log stands still" in result.stderr

    host.run(["kill", "-CONT", log]).ok()
    host.record("exec", argv="/bin/echo late")
    result = host.run("paddock audit --summary --json")
    assert (json.loads(result.ok())["unread"], result.stderr) == ([], "")
