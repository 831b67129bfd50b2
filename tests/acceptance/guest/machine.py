"""Runs one guest under QEMU's software emulation, cut off from all but the test's loopback ports."""

import base64
import contextlib
import json
import os
import subprocess
import time

LOOPBACK = "127.0.0.1"
#: The guest reaches these two ports of the test. Its units, under `files/`, name them too.
SERVICE_PORT, METADATA_PORT = 28200, 28201
#: The test reaches the guest's program here.
PROGRAM_PORT = 28202
_FORWARDED_HOST = "10.0.2.100"
_KERNEL_OPTIONS = "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off"


def instance_metadata(server):
    """Return the `meta_data.json` that Nova makes for a server."""
    return {"uuid": server["id"], "hostname": "guest", "meta": server["metadata"]}


class Machine:
    """The guest of `server`, which is the simulator's record of what Nova was sent.

    Its root disk is thrown away when it stops. Its volumes are files in `folder`, and stay.
    """

    def __init__(self, image, server, folder, program_port):
        self._console = folder / "console.log"
        disks = [f"{image.disk},snapshot=on", f"{_config_drive(server, folder)},readonly=on"]
        serials = ["root", "config"]
        for volume in server["volumes_attached"]:
            disks.append(_volume(folder / volume["id"]))
            # As in Nova, where virtio cuts the id short.
            serials.append(volume["id"][:20])
        command = ["qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot"]
        command += ["-accel", "tcg", "-smp", "1", "-m", "1024", "-serial", f"file:{self._console}"]
        command += ["-kernel", image.kernel, "-initrd", image.initrd, "-append", _KERNEL_OPTIONS]
        command += ["-netdev", _network(program_port), "-device", "virtio-net,netdev=net,romfile="]
        command += ["-device", "virtio-rng"]
        for number, (disk, serial) in enumerate(zip(disks, serials, strict=True)):
            command += ["-drive", f"if=none,id=disk{number},format=raw,file={disk}"]
            command += ["-device", f"virtio-blk,drive=disk{number},serial={serial}"]
        self._started = time.monotonic()
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL)

    @property
    def console(self):
        with contextlib.suppress(FileNotFoundError):
            return self._console.read_text(errors="replace")
        return ""

    @property
    def is_running(self):
        return self._process.poll() is None

    def close(self):
        """Cut the power, and print how long the guest ran."""
        if self.is_running:
            self._process.terminate()
            usage = os.wait4(self._process.pid, 0)[2]
            self._process.returncode = 0
            wall, cpu = time.monotonic() - self._started, usage.ru_utime + usage.ru_stime
            print(f"\nThe guest ran for {wall:.0f} s, and used {cpu:.0f} s of CPU.", flush=True)


def _network(program_port):
    options = ["user", "id=net", "restrict=on", "ipv6=off"]
    for port in (SERVICE_PORT, METADATA_PORT):
        # QEMU's own way to a TCP port carries only one connection.
        relay = f"socat - TCP:{LOOPBACK}:{port}"
        options.append(f"guestfwd=tcp:{_FORWARDED_HOST}:{port}-cmd:{relay}")
    if program_port:
        options.append(f"hostfwd=tcp:{LOOPBACK}:{PROGRAM_PORT}-:{program_port}")
    return ",".join(options)


def _config_drive(server, folder):
    latest, drive = folder / "drive/openstack/latest", folder / "drive.iso"
    latest.mkdir(parents=True, exist_ok=True)
    (latest / "meta_data.json").write_text(json.dumps(instance_metadata(server)))
    (latest / "user_data").write_bytes(base64.b64decode(server["user_data"]))
    options = ["-quiet", "-J", "-r", "-V", "config-2", "-o", drive]
    subprocess.run(["genisoimage", *options, folder / "drive"], check=True)
    return drive


def _volume(path):
    if not path.exists():
        path.touch()
        os.truncate(path, 2**30)
    return path
