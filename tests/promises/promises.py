"""Checks that a program keeps the promises of a release, or records those of a new one. See README.md."""

import argparse
import collections
import itertools
import json
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))
from support.commands import child_environment, json_lines, read_sections, scratch_copy

HERE = Path(__file__).resolve().parent
SKIPPED = 77
ALTERNATIVES = re.compile(r"\{([^{}]*\|[^{}]*)\}")
# These keys hold measures, which are whole only by chance. Any other key that held only integers must go on doing so.
FRACTIONAL = re.compile(r"(_s|_j|_watts|_mhz|_c|spread|retained)$")
TYPE_NAMES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer", float: "number",
              type(None): "null"}

# One section of commands.txt. `commands` holds (variants, note) for each line.
Section = collections.namedtuple("Section", "commands needs ignored")


def variants(line):
    """Expands each {a|b} of a line, as the shell would expand {a,b}."""
    parts = ALTERNATIVES.split(line)
    choices = [re.split(r"\| ?", part) if index % 2 else [part] for index, part in enumerate(parts)]
    return [" ".join("".join(choice).split()) for choice in itertools.product(*choices)]


def parse_section(lines):
    section = Section([], [], [])
    for line in lines:
        word, _, rest = line.partition(" ")
        if word in ("needs", "ignore"):
            (section.needs if word == "needs" else section.ignored).append(rest)
        else:
            command, _, note = line.partition(" # ")
            section.commands.append((variants(command), note))
    return section


def walk(value, path, indexed):
    """Yields (path, value) for a JSON value and all that it holds. Unless `indexed`, a list's items share a path."""
    yield path, value
    if isinstance(value, dict):
        for key, item in value.items():
            yield from walk(item, f"{path}.{key}", indexed)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from walk(item, f"{path}[{index if indexed else ''}]", indexed)


def keys_of(name, content):
    """Yields (key, type) for what scripts read in an output: JSON keys, CSV columns, or only that it is there."""
    if name.endswith(".json"):
        for path, value in walk(json.loads(content), name, indexed=False):
            yield path, "number" if type(value) is int and FRACTIONAL.search(path) else TYPE_NAMES[type(value)]
    elif name.endswith(".csv"):
        for index, column in enumerate(content.decode().splitlines()[0].split(",")):
            yield f"{name}[{index}].{column}", "column"
    elif content:
        yield name, "file"


def run(command, folder, program):
    """Runs one shell command, and returns its result and its outputs: standard output and the files under out/."""
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port = listener.getsockname()[1]
    # With no visible GPU, the commands that need one end alike on every machine.
    variables = {**child_environment(folder), "WEFT": str(program), "PORT": str(port), "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(["bash", "-c", f"source \"$0\"; {command}", HERE / "functions.bash"], cwd=folder,
                          env=variables, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    outputs = {"stdout.json" if "--json" in command.split() and done.stdout else "stdout": done.stdout}
    for path in sorted((folder / "out").iterdir()):
        outputs[path.name] = path.read_bytes()
        path.unlink()
    return done, outputs


def observe(section, release, program):
    """Runs a section. Returns what it shows of the interface, and each command's standard error."""
    commands, types, errors = {}, collections.defaultdict(set), {}
    with scratch_copy(release / "inputs") as folder:
        shutil.copytree(release / "files", folder / "files")
        for line, note in section.commands:
            first_outputs = None
            for command in line:
                done, outputs = run(command, folder, program)
                errors[command] = done.stderr.decode(errors="replace")
                seen = commands[command] = {"status": done.returncode}
                first_outputs = first_outputs or outputs
                if outputs != first_outputs and not section.needs:
                    seen["has_effect"] = True
                if note == "needs a GPU":
                    seen["recognised"] = "unknown" not in errors[command]
                if note.startswith("holds "):
                    values = walk(json.loads(outputs.get("stdout.json", "{}")), "", indexed=True)
                    seen["values"] = {path: value for path, value in values if not isinstance(value, (dict, list))
                                      and value is not None and re.match(note.removeprefix("holds "), path)}
                    continue
                for name, content in outputs.items():
                    for key, kind in keys_of(name, content):
                        types[key].add(kind)
    keys = {key: sorted(kinds - {"integer"} if "number" in kinds else kinds) for key, kinds in sorted(types.items())
            if not any(re.search(pattern, key) for pattern in section.ignored)}
    return {"commands": commands, "keys": keys}, errors


def is_same_value(old, new):
    if TYPE_NAMES[type(old)] in ("integer", "number") and TYPE_NAMES[type(new)] in ("integer", "number"):
        return abs(new - old) <= 1e-6 * abs(old)
    return type(old) is type(new) and old == new


def breaches(promised, seen, errors):
    """Yields a sentence for each promise that is broken. Additions break none."""
    for command, old in promised["commands"].items():
        new = seen["commands"][command]
        if new["status"] != old["status"]:
            yield f"{command}: exits with {new['status']}, not {old['status']}\n{errors[command]}"
            continue
        if old.get("has_effect") and not new.get("has_effect"):
            yield f"{command}: gives the same output as the first variant of its line, so a flag has lost its effect"
        if old.get("recognised") and not new["recognised"]:
            yield f"{command}: {errors[command]}"
        for path, value in old.get("values", {}).items():
            if not is_same_value(value, new["values"].get(path)):
                yield f"{command}: {path} is {new['values'].get(path)!r}, not {value!r}"
    for key, kinds in promised["keys"].items():
        if key not in seen["keys"]:
            yield f"{key} is gone"
            continue
        # Any value may be null when it is not known, and one that was always null may become known.
        old, new = (set(each) - {"null"} for each in (kinds, seen["keys"][key]))
        if "number" in old and "integer" in new:
            new = new - {"integer"} | {"number"}
        if old and new != old:
            yield f"{key} is {' or '.join(seen['keys'][key])}, not {' or '.join(kinds)}"


def missing_backend(section, program):
    lines = subprocess.run([program, "--version"], capture_output=True, text=True, check=True).stdout.splitlines()
    usable = [line.split()[0] for line in lines if line and "unavailable" not in line]
    return next((name for name in section.needs if name not in usable), None)


def check(release, program, sections):
    promised = json.loads((release / "promised.json").read_text())
    for correction in json.loads((release.parent / "corrections.json").read_text()).get(release.name, []):
        section = promised[correction["section"]]
        corrected = {key: correction[key] for key in ("status", "has_effect") if key in correction}
        for command in correction.get("commands", []):
            section["commands"][command] |= corrected
        for key in correction.get("null_keys", []):
            section["keys"][key] = ["null"]
    status = 0
    for name, section in sections.items():
        if backend := section.needs and missing_backend(section, program):
            print(f"{name}: skipped, since the {backend} back end is unavailable")
            status = status or SKIPPED
            continue
        observed, errors = observe(section, release, program)
        if any("Chart.js was missing" in error for error in errors.values()):
            print(f"{name}: skipped, since weft was built without Chart.js (package libjs-chart.js)")
            status = status or SKIPPED
            continue
        for breach in breaches(promised[name], observed, errors):
            print(f"{name}: {breach}")
            status = 1
    return status


def unused_flags(sections, program):
    """Yields each command and flag in the program's help that no section uses."""
    def help_of(*words):
        return subprocess.run([program, *words, "--help"], capture_output=True, text=True, check=True).stdout

    used = [command.split() for section in sections.values() for line, _ in section.commands for command in line]
    for name in re.findall(r"^  ([a-z]+)  ", help_of(), re.M):
        words = {word for command in used if name in command[:4] and "--help" not in command for word in command}
        for spellings in [name, *re.findall(r"^  (-[-\w]+(?:, -[-\w]+)*)", help_of(name), re.M)]:
            yield from (f"{name} {flag}" for flag in spellings.split(", ") if flag not in words)


def record(release, program, sections, writing):
    if (release / "promised.json").exists():
        sys.exit(f"{release.name} is already recorded, and its promises never change")
    if unused := list(unused_flags(sections, program)):
        sys.exit(f"commands.txt does not use: {', '.join(unused)}")
    with scratch_copy(release / "inputs") as folder:
        (folder / "files").mkdir()
        for command in itertools.chain(*(line for line, _ in writing.commands)):
            done, _ = run(command, folder, program)
            if done.returncode != 0:
                sys.exit(f"{command} failed: {done.stderr.decode()}")
        shutil.copytree(folder / "files", release / "files", dirs_exist_ok=True)
    promised = {}
    for name, section in sections.items():
        promised[name], errors = observe(section, release, program)
        for command, seen in promised[name]["commands"].items():
            if seen["status"] != 0 or seen.get("values") == {}:  # For the author, who may have mistyped it.
                print(f"{name}: {command}: {seen} {errors[command].strip()[:200]}")
    (release / "promised.json").write_text(json_lines(promised) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["check", "record"])
    parser.add_argument("release", help="a folder beside this script")
    parser.add_argument("program", type=Path)
    parser.add_argument("sections", nargs="*", help="check only these")
    options = parser.parse_args()
    release, program = HERE / options.release, options.program.resolve()
    sections = {name: parse_section(lines) for name, lines in read_sections(release / "commands.txt").items()}
    writing = sections.pop("write")
    if options.action == "record":
        return record(release, program, sections, writing)
    return check(release, program, {name: sections[name] for name in options.sections or sections})


if __name__ == "__main__":
    sys.exit(main())
