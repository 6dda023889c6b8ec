"""With allowNestedUserNamespaces, a browser's own sandbox and rootless containers work."""

import re

import pytest
from files_support import HOME, WORK, inside, set_policy
from throwaway.namespaces import CHECKOUT

pytestmark = [pytest.mark.full, pytest.mark.packages("busybox-static", "chromium", "crun", "podman", "uidmap")]


def test_chromium_keeps_its_own_sandbox(host):
    page = "chromium --headless --disable-gpu --dump-dom 'data:text/html,<script>document.write(6 * 7)</script>'"
    refused = host.shell(page, cwd=WORK, timeout=120)
    assert refused.returncode != 0 and "sandbox" in refused.stderr
    set_policy(host, sandbox={"allowNestedUserNamespaces": True})
    assert ">42" in inside(host, page, timeout=120)


def test_the_recipe_for_podman_builds_and_runs_a_container(host):
    blocks = re.findall(r"```\n(.*?)```", (CHECKOUT / "docs/tools.md").read_text().split("## Containers")[1], re.S)
    host.policy(blocks[0], "containers.conf")
    host.run(["bash", "-ec", blocks[1].replace("sudo ", "")]).ok()
    host.write(f"{HOME}/.netrc", "secret\n", user="agent")
    host.write(f"{WORK}/Containerfile", 'FROM scratch\nCOPY busybox /\nRUN ["/busybox", "touch", "/built"]\n', user="agent")
    inside(host, "cp /bin/busybox .; podman build -q -t image .", timeout=120)
    assert inside(host, "podman run --rm image /busybox ls /built", timeout=120) == "/built\n"
    mounted = f"podman run --rm -v {HOME}:/h image /busybox sh -c "
    assert "secret" not in host.shell(mounted + "'/busybox cat /h/.netrc; echo x > /h/new; echo x > /h/work/new'", cwd=WORK).stdout
    assert host.exists(f"{WORK}/new") and not host.exists(f"{HOME}/new")
    host.record("exec", argv="/busybox ls /built")
