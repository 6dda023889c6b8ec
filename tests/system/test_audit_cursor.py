"""`paddock audit --cursor-file` prints each record once, whatever happens between the calls."""

import json
import random
import signal

import pytest
from collected_support import DIRECTORY, Writer, audit
from record_support import FALLBACK, await_empty_spool, keep_the_journal_on_disk, verify
from throwaway import Host, wait_for

CURSOR = "/var/tmp/cursor"
SHIP = f"paddock audit --json --cursor-file {CURSOR}"


@pytest.fixture(scope="module")
def machine():
    with Host(["systemd-journal-remote"]) as host:
        yield host


@pytest.fixture
def collector(machine):
    machine.run(f"rm -rf {DIRECTORY} {CURSOR} && mkdir {DIRECTORY}").ok()
    return machine


def new(host, *options):
    """The messages of the collected records that are new."""
    text = audit(host, "--json", f"--cursor-file={CURSOR}", *options).ok()
    return [json.loads(line)["MESSAGE"] for line in text.splitlines()]


def upload(host, writer, records=None):
    """Adds to the writer's journal these records, or all that it has made since the last time."""
    made, writer.records = writer.records, writer.records if records is None else records
    writer.send(host)
    writer.records = [] if records is None else made


def append(host, name, records, **marks):
    """As a writer does, which adds none of journald's fields."""
    lines = ({k: v for k, v in {**r, **marks}.items() if k not in ("_UID", "_TRANSPORT", "_EXE")} for r in records)
    host.run(["tee", "-a", f"{DIRECTORY}/{name}"], input="".join(json.dumps(x) + "\n" for x in lines)).ok()


def test_a_late_upload_and_a_boot_with_its_clock_behind(collector):
    one, two = Writer("one"), Writer("two")
    upload(collector, one.add(100, "exec", "a"))
    upload(collector, two.add(10, "exec", "b"))
    assert (new(collector), new(collector)) == (["b", "a"], [])
    upload(collector, two.add(11, "exec", "c"))
    upload(collector, Writer("one-again").add(5, "exec", "d"))
    assert (new(collector), new(collector)) == (["d", "c"], [])


def test_entries_of_one_moment_and_entries_with_no_number(collector):
    writer = Writer("one")
    for message in "abc":
        del writer.add(1, "refused", message).records[0]["PADDOCK_SEQ"]
        upload(collector, writer)
        assert new(collector) == [message]


def test_a_filter_passes_records_for_good(collector):
    writer = Writer("one")
    upload(collector, writer.add(1, "exec", "a").add(2, "exit", "b").add(3, "exec", "c"))
    assert new(collector, "--event=exec", "--since=2026-03-17 00:00:02") == ["c"]
    upload(collector, writer.add(4, "exit", "d"))
    assert new(collector) == ["d"]


def test_a_half_written_line_waits_and_a_second_copy_of_a_file_adds_nothing(collector):
    append(collector, "a.jsonl", Writer("one").add(1, "exec", "a").add(2, "exec", "b").add(3, "exec", "c").records)
    collector.run(f"cd {DIRECTORY}; mv a.jsonl whole; head -c -9 whole | tee a.jsonl > b.jsonl").ok()
    assert new(collector) == ["a", "b"]
    collector.run(f"cd {DIRECTORY}; mv whole a.jsonl.1").ok()
    assert (new(collector), new(collector)) == (["c"], [])


@pytest.mark.parametrize("first", ["journal", "file"])
def test_numbers_that_start_again_are_new_records(collector, first):
    writer = Writer("one")
    upload(collector, writer.add(1, "exec", "a").add(2, "exec", "b").add(3, "exec", "c"))
    assert new(collector) == list("abc")
    writer.number = 0
    d, e = writer.add(10, "exec", "d").add(11, "exec", "e").records
    if first == "journal":
        upload(collector, writer, [d])
    else:
        append(collector, "a.jsonl", [d], PADDOCK_COPY="yes")
    assert new(collector) == ["d"]
    append(collector, "a.jsonl", [e], PADDOCK_COPY="yes")
    assert new(collector) == ["e"]
    upload(collector, writer, [e])
    assert new(collector) == []


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_arrival_gives_each_record_once(collector, seed):
    """Each record goes to the journal, to the file or to both, and each of those lags at random."""
    chance, writers, shipped = random.Random(seed), [Writer("one"), Writer("two")], []
    queues = {(writer, way): [] for writer in writers for way in ("journal", "file")}
    for number in range(120):
        writer = chance.choice(writers)
        record, ways = writer.add(number, "exec", str(number)).records[-1], chance.choice(["j", "f", "jf", "jff"])
        queues[writer, "journal"] += [record] * ways.count("j")
        queues[writer, "file"] += [{**record, "PADDOCK_COPY": "yes"} if "j" in ways else record] * ways.count("f")
    while any(queues.values()):
        (writer, way), queue = chance.choice([item for item in queues.items() if item[1]])
        count = chance.randint(1, 12)
        part, queue[:] = queue[:count], queue[count:]
        if way == "journal":
            upload(collector, writer, part)
        else:
            append(collector, f"{writer.name}.jsonl", part)
        if chance.random() < 0.3:
            collector.run(f"cd {DIRECTORY}; mv {writer.name}.jsonl{{,.{len(shipped)}{sum(map(len, queues.values()))}}}")
        shipped += new(collector)
    assert sorted(map(int, shipped)) == list(range(120))


def test_output_that_fails_moves_nothing(collector):
    upload(collector, Writer("one").add(1, "exec", "a"))
    result = collector.run(f"{SHIP} --directory {DIRECTORY} > /dev/full")
    assert (result.returncode, "cannot write" in result.stderr) == (1, True)
    assert new(collector) == ["a"]


@pytest.mark.parametrize(
    "prepare, word",
    [("echo 's=1;i=2' > $F", "damaged"), ("echo '{}' > $F", "damaged"), ("mkfifo $F", "regular"),
     ("ln -s other $F", "cannot open"), ("touch $F; chown nobody $F", "cannot replace")],
)  # fmt: skip
def test_a_file_that_will_not_do_is_left_alone(collector, prepare, word):
    upload(collector, Writer("one").add(1, "exec", "a"))
    collector.run(f"chmod -R a+rX {DIRECTORY}; rm -rf /var/tmp/d; mkdir /var/tmp/d; F=/var/tmp/d/f; {prepare}").ok()
    call = f"paddock audit --directory {DIRECTORY} --cursor-file"
    before = collector.run("ls -li --full-time /var/tmp/d").ok()
    result = collector.run(f"{call} /var/tmp/d/f", user="nobody" if word == "cannot replace" else None)
    assert (result.returncode, result.stdout, word in result.stderr) == (1, "", True)
    assert collector.run("ls -li --full-time /var/tmp/d").ok() == before
    assert collector.run(f"{call} {CURSOR}", user="nobody").ok().endswith(" a\n")


def test_the_cursor_does_not_pass_a_journal_file_that_may_not_be_read(collector):
    writer = Writer("one")
    upload(collector, writer.add(1, "exec", "a"))
    writer.name = "one-later"
    upload(collector, writer.add(2, "exec", "b"))
    collector.run(f"chmod -R a+rX {DIRECTORY}; chmod 600 {DIRECTORY}/one.journal").ok()
    result = collector.run(f"{SHIP} --directory {DIRECTORY}", user="nobody")
    assert (result.returncode, result.stdout, "one.journal" in result.stderr) == (1, "", True)
    assert new(collector) == ["a", "b"]


def test_a_follower_holds_the_file_and_saves_it_when_told_to_end(collector):
    writer = Writer("one")
    upload(collector, writer.add(1, "exec", "a"))
    follower = collector.spawn(f"exec {SHIP} --directory {DIRECTORY} --follow")
    assert json.loads(follower.stdout.readline())["MESSAGE"] == "a"
    result = collector.run(f"{SHIP} --directory {DIRECTORY}")
    assert (result.returncode, "another call" in result.stderr) == (1, True)
    upload(collector, writer.add(2, "exec", "b"))
    assert json.loads(follower.stdout.readline())["MESSAGE"] == "b"
    follower.send_signal(signal.SIGTERM)
    assert follower.result().stdout == ""
    upload(collector, writer.add(3, "exec", "c"))
    assert new(collector) == ["c"]


@pytest.mark.parametrize("end, repeats", [(signal.SIGTERM, False), (signal.SIGKILL, True)], ids=["term", "kill"])
def test_a_call_that_is_ended_half_way_loses_nothing(collector, end, repeats):
    writer = Writer("one")
    for number in range(12000):
        writer.add(number, "exec", str(number))
    append(collector, "a.jsonl", writer.records)
    call = collector.spawn(f"exec {SHIP} --directory {DIRECTORY}")
    lines = [call.stdout.readline() for _ in range(10500)]
    call.send_signal(end)
    first = [int(json.loads(line)["MESSAGE"]) for line in lines + call.stdout.readlines()]
    call.wait()
    assert first == list(range(len(first))) and len(first) < 12000
    assert list(map(int, new(collector))) == list(range(10000 if repeats else len(first), 12000))


def test_a_real_host_through_rotation_restarts_and_the_fallback_file(host):
    shipped, commands = [], []

    def run_and_ship():
        commands.append(f"/bin/echo {len(commands)}")
        host.shell(commands[-1]).ok()
        shipped.extend(json.loads(line) for line in host.run(SHIP).ok().splitlines())

    run_and_ship()
    host.run("journalctl --sync --rotate").ok()
    run_and_ship()
    host.stop("paddockd")
    host.start("paddockd")
    run_and_ship()
    host.stop("journald")
    run_and_ship()
    host.run(f"mv {FALLBACK} {FALLBACK}.1").ok()
    run_and_ship()
    host.start("journald")
    run_and_ship()

    # The copy is shipped first, and the journal stores the original afterwards.
    await_empty_spool(host)
    host.services["journald"].send_signal(signal.SIGSTOP)
    run_and_ship()
    wait_for(lambda: "PADDOCK_COPY" in host.run(["cat", FALLBACK]).stdout, "the queued records to be copied")
    run_and_ship()
    assert any("PADDOCK_COPY" in record for record in shipped)
    host.services["journald"].send_signal(signal.SIGCONT)
    host.run("journalctl --sync").ok()
    run_and_ship()

    keep_the_journal_on_disk(host)
    run_and_ship()

    # The entry at which the cursor stands is deleted.
    verify(host)
    shipped.extend(json.loads(line) for line in host.run(SHIP).ok().splitlines())
    await_empty_spool(host)
    host.run("journalctl --rotate; rm /var/log/journal/*/system@*").ok()
    run_and_ship()
    verify(host)
    shipped.extend(json.loads(line) for line in host.run(SHIP).ok().splitlines())

    numbers = sorted(int(record["PADDOCK_SEQ"]) for record in shipped)
    assert numbers == list(range(1, len(numbers) + 1))
    assert sorted(r["PADDOCK_COMMAND"] for r in shipped if r["PADDOCK_EVENT"] == "exit") == sorted(commands)
