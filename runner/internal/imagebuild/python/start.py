#!/opt/singer/bin/python -S
"""Starts the tap or target. It answers --about with the descriptor, for a runner that has not read it."""

import os
import sys

command = sys.argv[1] if len(sys.argv) > 1 else ""
if command in ("spec", "check", "discover", "read", "write"):
    sys.exit("this image holds a Singer tap or target; write singer: in front of its name")

with open("/opt/singer/descriptor.json", "rb") as file:
    descriptor = file.read()
if command == "--about" and descriptor:
    sys.stdout.buffer.write(descriptor + b"\n")
    sys.exit()

program = os.readlink("/opt/singer/program")
os.environ["PATH"] = os.path.dirname(program) + os.pathsep + os.environ.get("PATH", os.defpath)
os.execv(program, [program, *sys.argv[1:]])
