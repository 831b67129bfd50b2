"""Installs the last commit in each way that a user can, without extras. `tox -e package` runs this."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path

PROJECT = Path(__file__).parents[1]


def uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *arguments], check=True)


class InstallTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.root = root = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        # A clone, since what earlier builds left in a checkout could stand in for a missing file.
        subprocess.run(["git", "clone", "--quiet", PROJECT, root / "clone"], check=True)
        uv("build", "--python", sys.executable, "--out-dir", root / "dist", root / "clone")
        uv("venv", "--python", sys.executable, root / "venv")

    def install(self, source):
        uv("pip", "install", "-p", self.root / "venv", "--reinstall-package", "heatlite", source)
        self.folder = Path(tempfile.mkdtemp(dir=self.root))
        shutil.copytree(PROJECT / "examples", self.folder, dirs_exist_ok=True)

        [package] = self.root.glob("venv/lib/*/site-packages/heatlite")
        source = self.root / "clone" / "heatlite"
        files = [path.relative_to(source) for path in source.rglob("*") if path.is_file()]
        self.assertEqual([], [file for file in files if not (package / file).exists()])

        stack = json.loads(self.heatlite("apply demo -t cluster.yaml --simulate -f json"))
        self.assertEqual(3, len(stack["outputs"]["worker_addresses"]))

    def heatlite(self, line, status=0):
        ended = subprocess.run(
            [self.root / "venv/bin/heatlite", *line.split()],
            cwd=self.folder,
            env={"HOME": self.folder, "PATH": os.defpath, "OS_SIMULATOR__BOOT": "0"},
            capture_output=True,
            text=True,
        )
        self.assertEqual(status, ended.returncode, ended.stderr)
        return ended.stderr if status else ended.stdout

    def test_an_sdist(self):
        self.install(*self.root.glob("dist/*.tar.gz"))

    def test_a_git_url(self):
        self.install(f"git+{(self.root / 'clone').as_uri()}")

    def test_a_wheel(self):
        self.install(*self.root.glob("dist/*.whl"))
        self.assertIn("database", self.heatlite("timeline demo"))
        self.heatlite("timeline demo --html demo.html")
        self.assertIn("workers.2", (self.folder / "demo.html").read_text())
        self.assertIn("digraph", self.heatlite("graph -t cluster.yaml"))
        self.assertIn("OS::Nova::Server", self.heatlite("schema"))
        self.assertIn("timeline", self.heatlite("completion bash"))
        self.assertIn("replaces", self.heatlite("types OS::Nova::Server"))
        self.heatlite("validate --skip-other-files cloudformation.yaml larger.env.yaml")
        self.heatlite("db upgrade")
        self.heatlite("db backup copy")
        self.assertIn("[service]", self.heatlite("serve --simulate", status=2))
        self.heatlite("delete demo --yes --simulate")


class ManualTest(unittest.TestCase):
    def follow(self, page, then):
        """Run a page's commands for installing in a new clone, and return the output of `then`."""
        clone = Path(self.enterContext(tempfile.TemporaryDirectory()))
        subprocess.run(["git", "clone", "--quiet", PROJECT, clone], check=True)
        block = re.search(r"code-block:: sh\n\n((?:   .*\n)+)", (clone / page).read_text())[1]
        # The suite would run this test again, so tox only sets up one environment.
        script = textwrap.dedent(block).replace(
            "bootstrap test", "bootstrap test -e package --notest"
        )
        environment = os.environ | {"XDG_STATE_HOME": str(clone / "state")}
        command = ["sh", "-ec", script + then]
        return subprocess.check_output(command, cwd=clone, env=environment, text=True)

    def test_the_readme(self):
        self.assertIn("CREATE_COMPLETE", self.follow("README.rst", then=".venv/bin/heatlite list"))

    def test_the_tutorial(self):
        self.assertIn("OS::Nova::Server", self.follow("docs/tutorial.rst", then="heatlite types"))


if __name__ == "__main__":
    unittest.main()
