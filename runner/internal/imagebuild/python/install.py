"""Installs what recipe.json names into /opt/singer, and writes down which version that was."""

import json
import shutil
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path

HERE = Path(__file__).parent
HOME = Path("/opt/singer")


def install(recipe):
    # The environment sees the image's own packages, and so its pip.
    venv.create(HOME, system_site_packages=True, symlinks=True)
    pip = [HOME / "bin/python", "-m", "pip", "install", "--no-cache-dir", "--no-input", "--disable-pip-version-check"]
    if subprocess.call([*pip, *recipe["options"], "--", *recipe["requirements"]]) != 0:
        sys.exit("pip could not install the package")


def describe(program):
    """Returns the package that installed the program."""
    folders = [str(folder) for folder in HOME.glob("lib/*/site-packages")]
    for package in metadata.distributions(path=folders):
        if any(package.locate_file(file).resolve() == program for file in package.files or []):
            origin = json.loads(package.read_text("direct_url.json") or "{}")
            commit = origin.get("vcs_info", {}).get("commit_id", "")
            return {"name": package.metadata["Name"], "version": package.version, "commit": commit}
    sys.exit(f"no package that was installed has the command {program.name}")


def main():
    recipe = json.loads((HERE / "recipe.json").read_text())
    install(recipe)
    program = HOME / "bin" / recipe["executable"]
    (HOME / "installed.json").write_text(json.dumps(describe(program)))
    (HOME / "program").symlink_to(program)
    (HOME / "read-only").mkdir(0o555)
    shutil.copy(HERE / "start.py", HOME / "start")
    (HOME / "start").chmod(0o755)


main()
