"""A real systemd that answers for a throwaway host's unit files on its system bus.

It is a user's manager with no privilege, so it changes nothing of the machine's, and it starts none
of those units.
"""

import json

from throwaway import wait_for

FOLDER = "/run/manager"
BUS = "unix:path=/run/dbus/system_bus_socket"
SYSTEMD = "org.freedesktop.systemd1"
AS_NOBODY = "setpriv --reuid=nobody --regid=nogroup --clear-groups"

BUS_CONFIG = f"""<busconfig><listen>{BUS}</listen><auth>EXTERNAL</auth>
<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/></policy>
</busconfig>"""

# A manager joins the bus once these two count as running. Ordering loads a unit without starting it.
UNITS = {
    "idle.target": "[Unit]\nDefaultDependencies=no\nWants=dbus.socket dbus.service\nBefore={wants}\n",
    "dbus.socket": f"[Unit]\nDefaultDependencies=no\n[Socket]\nListenStream={FOLDER}/unused\n",
    "dbus.service": "[Unit]\nDefaultDependencies=no\n[Service]\nExecStart=/bin/sleep infinity\n",
}


def start_manager(host, wants=()):
    """`wants` are instances to keep loaded, as enabling them would."""
    for name, text in UNITS.items():
        host.write(f"{FOLDER}/units/{name}", text.format(wants=" ".join(wants)))
    host.write(f"{FOLDER}/bus.conf", BUS_CONFIG)
    host.run(f"mkdir -p /run/dbus /run/systemd/system /sys/fs/cgroup/manager; chown -R nobody /run/dbus {FOLDER} /sys/fs/cgroup/manager").ok()
    output = {"stdout": host.output_file, "stderr": host.output_file}
    host.spawn(f"exec {AS_NOBODY} dbus-daemon --nofork --config-file={FOLDER}/bus.conf", **output)
    wait_for(lambda: host.exists("/run/dbus/system_bus_socket"), "the bus")
    environment = {
        "HOME": FOLDER, "XDG_RUNTIME_DIR": FOLDER, "DBUS_SESSION_BUS_ADDRESS": BUS,
        "SYSTEMD_UNIT_PATH": f"{FOLDER}/units:/etc/systemd/system:/run/systemd/system:/usr/lib/systemd/system",
    }  # fmt: skip
    host.spawn(f"echo 0 > /sys/fs/cgroup/manager/cgroup.procs; exec {AS_NOBODY} /lib/systemd/systemd --user --unit=idle.target",
               env=environment, **output)  # fmt: skip
    wait_for(lambda: host.run(["busctl", "status", SYSTEMD]).returncode == 0, "systemd to join the bus")


def loaded_commands(host, name):
    """The words of each ExecStart=, as systemd has them."""
    label = "".join(c if c.isalnum() else f"_{ord(c):02x}" for c in name)
    words = ["get-property", SYSTEMD, f"/org/freedesktop/systemd1/unit/{label}", f"{SYSTEMD}.Service", "ExecStart"]
    return [command[1] for command in json.loads(host.run(["busctl", "--json=short", *words]).ok())["data"]]
