"""Builds the Debian image that the guests boot. It needs root, debootstrap and apt's Debian mirror.

The installed packages are cached apart from the disk, so a change under `files/` takes only seconds.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

SUITE = "bookworm"
PACKAGES = [
    "linux-image-cloud-amd64",
    "systemd-sysv",
    "udev",
    "e2fsprogs",
    "curl",
    "socat",
    "cloud-init",
    "haproxy",
    "mariadb-server",
    "python3-os-collect-config",
    "python3-os-apply-config",
    "python3-os-refresh-config",
]
#: Debian lacks it, and only its source archive holds the hooks.
HEAT_AGENTS = "heat-agents==13.0.0"
#: Where each of its files goes in the image.
HOOKS = {
    "heat-config/bin/heat-config-notify": "usr/local/bin/heat-config-notify",
    "heat-config-script/install.d/hook-script.py": "var/lib/heat-config/hooks/script",
    "heat-config/os-refresh-config/configure.d/20-os-apply-config": (
        "usr/libexec/os-refresh-config/configure.d/20-os-apply-config"
    ),
    "heat-config/os-refresh-config/configure.d/55-heat-config": (
        "usr/libexec/os-refresh-config/configure.d/55-heat-config"
    ),
    "heat-config/os-apply-config/var/run/heat-config/heat-config": (
        "usr/libexec/os-apply-config/templates/var/run/heat-config/heat-config"
    ),
}
FILES = Path(__file__).with_name("files")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heatlite-guest"


class Image(NamedTuple):
    kernel: Path
    initrd: Path
    disk: Path


def build():
    """Return the image, after building whatever the cache lacks."""
    root = CACHE / _digest(repr((SUITE, PACKAGES, HEAT_AGENTS, HOOKS)).encode())
    if not root.exists():
        partial = CACHE / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        _install_packages(partial)
        _install_hooks(partial)
        partial.rename(root)
    files = sorted(path for path in FILES.rglob("*") if path.is_file())
    contents = (bytes(path.relative_to(FILES)) + path.read_bytes() for path in files)
    disk = root.with_name(f"{root.name}-{_digest(b''.join(contents))}.raw")
    if not disk.exists():
        for outdated in CACHE.glob("*.raw"):
            outdated.unlink()
        _make_disk(root, disk)
    return Image(next(root.glob("boot/vmlinuz-*")), next(root.glob("boot/initrd.img-*")), disk)


def _install_packages(root):
    _run("debootstrap", "--variant=minbase", SUITE, root, _mirror())
    # No program may start on the machine that builds.
    forbid = root / "usr/sbin/policy-rc.d"
    forbid.write_text("#!/bin/sh\nexit 101\n")
    forbid.chmod(0o755)
    # The mount of /proc ends with the namespace.
    inside = ["unshare", "--pid", "--fork", "--mount-proc", f"--root={root}"]
    apt = [*inside, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes", "--quiet"]
    _run(*apt, "update")
    _run(
        *apt, "-oDpkg::Options::=--force-unsafe-io", "install", "--no-install-recommends", *PACKAGES
    )
    _run(*apt, "clean")
    # Each guest starts only the one that its user data asks for.
    _run(*inside, "systemctl", "disable", "haproxy", "mariadb")
    forbid.unlink()


def _mirror():
    wanted = ["Origin: Debian", "Label: Debian"]
    command = ["apt-get", "indextargets", "--format", "$(REPO_URI)", *wanted]
    if not (found := subprocess.check_output(command, text=True).split()):
        sys.exit("apt knows no Debian mirror: run apt-get update, on Debian")
    return found[0]


def _install_hooks(root):
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--no-deps", "--no-binary=heat-agents", "--dest", folder]
        _run(sys.executable, "-m", "pip", *download, HEAT_AGENTS)
        (archive,) = Path(folder).iterdir()
        with tarfile.open(archive) as sources:
            for source, place in HOOKS.items():
                member = sources.extractfile(f"{archive.name.removesuffix('.tar.gz')}/{source}")
                (root / place).parent.mkdir(parents=True, exist_ok=True)
                (root / place).write_bytes(content := member.read())
                (root / place).chmod(0o755 if content.startswith(b"#!") else 0o644)


def _make_disk(root, disk):
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        tree, partial = Path(folder, "tree"), Path(folder, "disk")
        # Hard links cost nothing. Files are replaced, never written to, so the cache stays as it is.
        _run("cp", "--archive", "--link", root, tree)
        _run("cp", "--recursive", "--remove-destination", f"{FILES}/.", tree)
        _run("mke2fs", "-q", "-t", "ext4", "-d", tree, partial, "3G")
        partial.rename(disk)


def _digest(content):
    return hashlib.sha256(content).hexdigest()[:12]


def _run(*command):
    subprocess.run(command, check=True)


if __name__ == "__main__":
    print(build().disk)
