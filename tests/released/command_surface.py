"""Runs the `abreast` command, and reads its flags from its help."""

import os
import re
import subprocess
import sys


def abreast(*arguments, **environment):
    command = [sys.executable, "-m", "abreast", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, env=os.environ | environment)


def flags_of(*subcommand):
    """Whether each takes a value."""
    lines = re.findall(r"^ +(-[-\w]+(?:, ?-[-\w]+)*)( [A-Z]+\b)?", abreast(*subcommand, "--help").stdout, re.MULTILINE)
    return {flag.strip(): bool(value) for flags, value in lines for flag in flags.split(",")}


def describe_command():
    listed = abreast("--help").stdout.lower().partition("subcommands:")[2]
    return {"": flags_of()} | {name: flags_of(name) for name in re.findall(r"^  (\w+)", listed, re.MULTILINE)}
