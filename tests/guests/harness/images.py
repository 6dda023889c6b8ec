"""The guests' disks: Debian as it ships, and a way for the tests to reach it."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from . import trees

INSTALL = "apt-get install -qqy --no-install-recommends"
PACKAGES = (
    "at", "cron", "curl", "dbus", "libpam-systemd", "linux-image-cloud-amd64", "login",
    "openssh-server", "procps", "python3", "sudo", "systemd-sysv",
)  # fmt: skip

# Downloaded only, so that installing the deb has to bring them in, as on any host.
DEPENDENCIES = {
    "bookworm": "libc-ares2 libconfig9",
    "trixie": "e2fsprogs e2fsprogs-l10n libcares2 libconfig11 libllhttp9.2",
}
SHARED_DEPENDENCIES = "bubblewrap libhttp-parser2.9 libjansson4 libmnl0 libmount1 libnghttp2-14 logrotate"

# The second sshd is the tests' way in as root. It passes no PAM file and reads no sshd_config.
# It is a copy, since SELinux keeps the original to port 22.
REACH = """
cat > /etc/systemd/network/guest.network << END
[Match]
Type=ether
[Network]
Address=10.0.2.15/24
LinkLocalAddressing=no
IPv6AcceptRA=no
END
cp /usr/sbin/sshd /usr/local/sbin/reach
cat > /etc/systemd/system/reach.service << END
[Service]
ExecStartPre=mkdir -p /run/sshd
ExecStart=/usr/local/sbin/reach -D -f /dev/null -p 2222 -oUsePAM=no -oPidFile=none -oMaxSessions=99
[Install]
WantedBy=multi-user.target
END
systemctl enable systemd-networkd reach
ssh-keygen -q -t ed25519 -N '' -f /root/key
install -D -m 600 /root/key.pub /root/.ssh/authorized_keys
echo guest > /etc/hostname
echo '/dev/nvme0n1 / ext4 defaults 0 0' > /etc/fstab
systemd-machine-id-setup
"""

FINISH = """
cd "$1"
echo '127.0.0.1 localhost guest' > tree/etc/hosts
: > tree/etc/resolv.conf
mv tree/root/key tree/root/key.pub .
echo "* $(< tree/etc/ssh/ssh_host_ed25519_key.pub)" > known_hosts
cp tree/boot/vmlinuz-* kernel
mount -t proc -o ro proc tree/proc
chroot tree bash -euc "$2"
umount tree/proc
mke2fs -q -t ext4 -E lazy_itable_init=0 -d tree disk 4G
rm -rf tree
"""


@dataclass(frozen=True)
class Recipe:
    release: str
    packages: tuple[str, ...] = ()
    script: str = ""  # runs once the packages are installed
    last_script: str = ""  # runs when no file will change any more
    kernel_options: str = ""


RECIPES = {
    # A test that needs mail, NFS or the automounter starts it.
    "debian12": Recipe(
        "bookworm",
        ("autofs", "e2fsprogs", "nfs-common", "nfs-kernel-server", "postfix"),
        "systemctl disable autofs nfs-blkmap nfs-client.target nfs-server postfix rpcbind"
        " rpcbind.socket",
    ),
    "debian13": Recipe("trixie", ("lastlog2", "libpam-lastlog2", "libpam-wtmpdb", "wtmpdb")),
    "apparmor": Recipe(
        "trixie",
        ("apparmor", "apparmor-profiles"),
        "cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d",
    ),
    "selinux": Recipe(
        "bookworm",
        ("auditd", "policycoreutils", "selinux-policy-default", "selinux-utils"),
        "sed -i s/^SELINUX=.*/SELINUX=enforcing/ /etc/selinux/config",
        "setfiles -F -e /proc /etc/selinux/default/contexts/files/file_contexts /",
        "security=selinux selinux=1",
    ),
}

ANSWERS = """debconf-set-selections << END
postfix postfix/main_mailer_type select Local only
postfix postfix/mailname string guest
END
hostname guest
"""


def image(name: str) -> Path:
    """A folder with the guest's `kernel` and `disk`, and the `key` and `known_hosts` for ssh."""
    recipe = RECIPES[name]
    # The kernel finds the disk with no initramfs.
    common = f"apt-get -qq update; INITRD=No {INSTALL} {' '.join(PACKAGES)}; apt-get clean"
    script = f"""{ANSWERS}
        {INSTALL} {' '.join(recipe.packages)}; apt-get clean
        {INSTALL} --download-only {SHARED_DEPENDENCIES} {DEPENDENCIES[recipe.release]}
        apt-cache gencaches
        {recipe.script}
        {REACH}"""

    def make(folder: Path) -> None:
        parent = trees.derived(f"{recipe.release}-server", trees.base(recipe.release), common)
        folder.mkdir()
        trees.copy(parent, folder / "tree")
        trees.chroot(folder / "tree", script)
        trees.isolated(FINISH, folder, recipe.last_script)

    key = trees.digest(recipe.release, common, script, FINISH, recipe.last_script)
    return trees.cached(name, key, make)
