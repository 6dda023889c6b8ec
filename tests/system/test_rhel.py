"""The rpm asks only for what RHEL 9 and 10 ship, and the tree builds with nothing else in reach."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from throwaway import CHECKOUT

SPEC = CHECKOUT / "packaging/rpm/paddock.spec"
CACHE = Path("/var/cache/paddock-rhel")
LINES = Path(__file__).with_name("rhel-packages.txt").read_text().splitlines()
SHIPPED = {row[0]: row[1:] for row in map(str.split, LINES) if row[0] != "#"}
LIBRARIES = "usr/lib/x86_64-linux-gnu"


def output(*argv, **options):
    result = subprocess.run(argv, capture_output=True, text=True, **options)
    assert result.returncode == 0, (result.stdout + result.stderr)[-5000:]
    return result.stdout


def numbers(version):
    return [int(part) for part in re.findall(r"\d+", version)]


@pytest.mark.full
@pytest.mark.parametrize("release", [9, 10])
def test_rhel_ships_all_that_the_spec_requires(release):
    spec = output("rpmspec", "--parse", "--define", f"rhel {release}", SPEC)
    lines = re.findall(r"^(?:Build)?Requires(?:\(\w+\))?: *(.*?) *$", spec, re.M)
    assert len(lines) > 20
    for line in lines:
        name, minimum = re.fullmatch(r"(\S+)(?: >= (\S+))?", re.sub(r"^\((.*) if \S+\)$", r"\1", line)).groups("")
        version = SHIPPED.get(name, "--")[release - 9]
        assert version != "-" and numbers(version) >= numbers(minimum), line


def test_the_spec_requires_each_library_that_cmake_does_in_the_same_version():
    lists = [path for part in ("agent", "managed") for path in (CHECKOUT / part).rglob("CMakeLists.txt")]
    lists.append(CHECKOUT / "CMakeLists.txt")
    calls = re.findall(r"pkg_check_modules\(.*IMPORTED_TARGET (?:GLOBAL )?(.*)\)", "".join(map(Path.read_text, lists)))
    stated = dict(re.findall(r"^BuildRequires: +pkgconfig\((\S+)\)(?: >= (\S+))?", SPEC.read_text(), re.M))
    assert len(calls) > 5
    for module in " ".join(calls).split():
        name, _, minimum = re.sub("^lib(ssl|crypto)", "openssl", module).partition(">=")
        assert name in stated and minimum in ("", stated[name]), module


@pytest.fixture
def toolchain():
    """RHEL 9's gcc 11, glibc 2.34 and Linux 5.14 headers, as conda-forge builds them."""
    if os.uname().machine != "x86_64":
        pytest.skip("the toolchain's paths are those of x86-64")
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is needed to fetch a toolchain with RHEL 9's glibc")
    folder = CACHE / "gcc-11-glibc-2.34"
    if not (folder / "complete").exists():
        shutil.rmtree(folder, ignore_errors=True)
        output("micromamba", "create", "--yes", "--prefix", folder, "--override-channels",
               "--channel=conda-forge", "gcc_impl_linux-64=11", "sysroot_linux-64=2.34")  # fmt: skip
        (folder / "complete").touch()
    return folder


def unpack_llhttp(work, root):
    """Debian 13's, from the machine's own mirror. apt's state on the machine stays as it is."""
    mirror = output("apt-get", "indextargets", "--format=$(REPO_URI)", "Label: Debian").split()[0]
    (work / "lists/partial").mkdir(parents=True)
    keys = "/usr/share/keyrings/debian-archive-keyring.gpg"
    (work / "sources.list").write_text(f"deb [signed-by={keys}] {mirror} trixie main\n")
    apt = ["apt-get", f"-oDir::Etc::SourceList={work}/sources.list", "-oDir::Etc::SourceParts=-",
           f"-oDir::State::Lists={work}/lists", f"-oDir::Cache={work}"]  # fmt: skip
    output(*apt, "--error-on=any", "update")
    output(*apt, "download", "libllhttp-dev", "libllhttp9.2", cwd=work)
    for deb in work.glob("*.deb"):
        output("dpkg-deb", "--extract", deb, root)


def copy_development_files(packages, root):
    for path in map(Path, output("dpkg-query", "--listfiles", *packages).splitlines()):
        if path.suffix in (".h", ".pc", ".so") and path.is_file():
            copy = root / re.sub(r"^/(usr/)?", "usr/", str(path)).replace("include/x86_64-linux-gnu", "include")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)


@pytest.mark.full
def test_it_builds_with_llhttp_and_rhel_9s_glibc_and_nothing_else(toolchain, tmp_path):
    root, build = tmp_path / "root", tmp_path / "build"
    unpack_llhttp(tmp_path / "apt", root)
    copy_development_files(["libcunit1-dev", *(name for row in SHIPPED.values() for name in row[2:])], root)
    compiler = toolchain / "bin/x86_64-conda-linux-gnu-gcc"
    env = {**os.environ, "PKG_CONFIG_SYSROOT_DIR": root, "PKG_CONFIG_LIBDIR": root / LIBRARIES / "pkgconfig"}
    for header in ("sha2.h", "http_parser.h"):
        probe = [compiler, f"-I{root}/usr/include", "-E", "-include", header, "-xc", "/dev/null"]
        assert "No such file" in subprocess.run(probe, capture_output=True, text=True).stderr

    # Debian's libraries want a newer glibc. Paddock's own code must not.
    output("cmake", "-S", CHECKOUT, "-B", build, "-GNinja", "-DPADDOCK_TESTS=ON", "-DPADDOCK_WERROR=ON",
           f"-DCMAKE_C_COMPILER={compiler}", f"-DCMAKE_C_FLAGS=-isystem {root}/usr/include",
           "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-shlib-undefined", f"-DCMAKE_FIND_ROOT_PATH={root}",
           "-DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY", f"-DCMAKE_LIBRARY_PATH=/{LIBRARIES}",
           "-DPADDOCK_PAM_DIR=/usr/lib64/security", env=env)  # fmt: skip
    output("cmake", "--build", build, env=env)
    assert "[libllhttp.so" in output("readelf", "--dynamic", build / "bin/paddock-egress")
    report = output(build / "bin/test_egress_parsers", env={"LD_LIBRARY_PATH": root / LIBRARIES})
    assert re.search(r"HTTP in any pieces \.*passed", report), report
