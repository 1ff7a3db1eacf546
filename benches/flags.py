"""Measures agentflow's flags on real changes, on planted weakenings, and on a huge diff.

    python3 benches/flags.py BINARY history [--commits N] REPOSITORY...
    python3 benches/flags.py BINARY planted [--files N] REPOSITORY...
    python3 benches/flags.py BINARY memory [--megabytes N]

Everything happens in a temporary folder. The repositories are only read.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

MEMORY_CAP_MIB = 256
BOT = re.compile(r"\[bot\]|dependabot")
# The paths and contents of the files of one version, given the size that they must have in all.
Files = Callable[[int], Iterator[tuple[str, str]]]
# For each language: its files, a whole test, and the replacement in that test that skips it.
LANGUAGES = {
    "Python": (r"test_\w+\.py$", r"^def test.*\n(?:[ )].*\n|\n)+", ("def ", "@pytest.mark.skip\ndef ")),
    "JavaScript": (r"\.test\.[jt]s$", r"^(\s)(?:it|test)\(.*\n(?:.*\n)*?\1\}\);\n", ("(", ".skip(")),
    "Rust": (r"\.rs$", r"^( *)#\[test\]\n(?:.*\n)*?\1\}\n", ("]", "]\n#[ignore]")),
    "Go": (r"_test\.go$", r"^func Test.*\n(?:.*\n)*?\}\n", ("{\n", "{\n\tt.Skip()\n")),
    "Java": (r"Test\.java$", r"^(    |\t)@Test.*\n(?:.*\n)*?\1\}\n", ("@Test", "@Ignore\n@Test")),
}


class Project:
    """A new repository that is registered with agentflow, with its own home folder."""

    def __init__(self, binary: Path, folder: Path) -> None:
        self.binary = binary
        self.repo = folder / "repo"
        self.repo.mkdir()
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "AGENTFLOW_DB_PATH": str(folder / "agentflow.db"),
        }
        self.git("init", "--quiet", "--initial-branch=main")
        for key, value in [("user.name", "Bench"), ("user.email", "a@b.test"), ("gc.auto", "0")]:
            self.git("config", key, value)
        self.git("commit", "--quiet", "--allow-empty", "--message=Start")
        self.call("project_init", project_id="p", workdir=str(self.repo))

    def run(self, *command: str | Path) -> str:
        return subprocess.check_output(command, cwd=self.repo, env=self.environment, text=True)

    def git(self, *arguments: str) -> str:
        return self.run("git", *arguments).strip()

    def call(self, tool: str, **arguments: object) -> Any:
        return json.loads(self.run(self.binary, "call", tool, json.dumps(arguments)))

    def borrow(self, source: Path) -> str:
        """Makes the commits of `source` readable here, and returns its latest one."""
        where = ["-C", str(source), "rev-parse"]
        objects = self.git(*where, "--path-format=absolute", "--git-path", "objects")
        (self.repo / ".git/objects/info/alternates").write_text(objects)
        return self.git(*where, "HEAD")

    def add_dag(self, name: str, old: str, new: str) -> list[str | Path]:
        """Adds a DAG that changes `old` into `new`. Returns the command that reports on it."""
        self.git("branch", f"base/{name}", old)
        self.call("dag_create", dag_id=name, title=name, branch=name, base_branch=f"base/{name}")
        self.git("branch", "--force", name, new)
        return [self.binary, "dag", "report", name, "--json"]

    def commit(self, branch: str, parent: str, files: Iterable[tuple[str, str]]) -> str:
        """Commits `files` on top of `parent`, without a checkout. An empty file is deleted."""
        command = ["git", "-c", "core.compression=1", "fast-import", "--quiet", "--depth=0"]
        with subprocess.Popen(
            command, cwd=self.repo, env=self.environment, stdin=subprocess.PIPE, text=True
        ) as importer:
            assert importer.stdin
            importer.stdin.write(f"commit refs/heads/{branch}\ncommitter B <a@b.test> 0 +0000\n")
            importer.stdin.write(f"data 0\nfrom {parent}\n")
            for path, text in files:
                written = f"M 644 inline {path}\ndata {len(text.encode())}\n{text}\n"
                importer.stdin.write(written if text else f"D {path}\n")
        return self.git("rev-parse", branch)


def history(binary: Path, repositories: list[Path], commits: int) -> int:
    """Prints the flags of each repository's latest changes to its main line."""
    total = 0
    flagged = 0
    for source in repositories:
        with tempfile.TemporaryDirectory() as folder:
            project = Project(binary, Path(folder))
            # A bot's commits only raise version numbers, so they would make the result look better.
            log = project.git("log", "--first-parent", "--format=%H %P\t%an\t%s", project.borrow(source))
            changes = [line for line in log.splitlines()[:-1] if not BOT.search(line)]
            for line in changes[:commits]:
                ids, _, subject = line.split("\t", 2)
                new, old = ids.split()[:2]
                report = json.loads(project.run(*project.add_dag(f"c{total}", old, new)))
                total += 1
                flagged += bool(report["flags"])
                for flag in report["flags"]:
                    print(f"{source.name} {new[:8]} {subject[:50]!r}", *flag.values(), sep=" | ")
    print(f"{flagged} of {total} changes raised a flag.")
    return 0


def weakenings(project: Project, commit: str, files: int) -> Iterator[tuple[str, str, str, str]]:
    """Yields the language, the path, the expected flag and the new text of each weakening."""
    paths = project.git("ls-tree", "-r", "--name-only", commit).splitlines()
    for language, (file_pattern, test_pattern, skip) in LANGUAGES.items():
        left = files
        for path in filter(re.compile(file_pattern).search, paths):
            if not left:
                break
            text = project.run("git", "show", f"{commit}:{path}")
            tests = list(re.finditer(test_pattern, text, re.MULTILINE))
            if len(tests) < 2:
                continue
            left -= 1
            test = tests[len(tests) // 2]
            before = text[: test.start()]
            after = text[test.end() :]
            yield language, path, "tests_skipped", before + test[0].replace(*skip, 1) + after
            yield language, path, "tests_removed", before + after
            yield language, path, "test_file_deleted|tests_removed", ""


def planted(binary: Path, repositories: list[Path], files: int) -> int:
    """Skips a test, removes a test and deletes a test file. Fails if one raises no flag."""
    total: Counter[str] = Counter()
    found: Counter[str] = Counter()
    for source in repositories:
        with tempfile.TemporaryDirectory() as folder:
            project = Project(binary, Path(folder))
            old = project.borrow(source)
            for language, path, kind, text in weakenings(project, old, files):
                name = f"w{total.total()}"
                new = project.commit(f"planted/{name}", old, [(path, text)])
                flags = json.loads(project.run(*project.add_dag(name, old, new)))["flags"]
                total[language] += 1
                if any(flag["path"] == path and re.fullmatch(kind, flag["kind"]) for flag in flags):
                    found[language] += 1
                else:
                    print(f"Missed: {kind} in {source.name}, {path}")
    for language, count in total.items():
        print(f"{language}: {found[language]} of {count} were flagged.")
    return int(found != total)


def rewritten_tests(word: str) -> Files:
    """Returns Python test files of 100 kB, whose every line contains `word`."""

    def files(size: int) -> Iterator[tuple[str, str]]:
        for file in range(size // 100_000):
            tests = (
                f"def test_{word}_{file:05}_{n:03}():\n"
                f"    assert {word}_total(cart_{file:05}, coupon_{n:03}) == expected_total_of({n:03})\n"
                for n in range(1000)
            )
            yield f"tests/test_{file}.py", "".join(tests)

    return files


def one_line(size: int) -> Iterator[tuple[str, str]]:
    yield "bundle.js", "var a=f(1);" * (size // 11)


def no_files(_size: int) -> Iterator[tuple[str, str]]:
    yield from ()


def small_files(size: int) -> Iterator[tuple[str, str]]:
    for file in range(size // 4000):
        yield f"src/{file // 250}/{file}.rs", f"pub const LIMIT_OF_REQUESTS: u32 = {file:13};\n" * 80


def memory(binary: Path, megabytes: int) -> int:
    """Prints the peak memory of a report on each shape of diff. Fails if one is over the cap."""
    size = megabytes * 1_000_000
    shapes = {
        "Every test replaced": (rewritten_tests("old"), rewritten_tests("new"), size // 2),
        "New files of 4 kB": (no_files, small_files, size),
        "One new line": (no_files, one_line, size),
    }
    worst = 0
    for name, (before, after, size_of_side) in shapes.items():
        with tempfile.TemporaryDirectory() as folder:
            project = Project(binary, Path(folder))
            old = project.commit("old", project.git("rev-parse", "main"), before(size_of_side))
            command = project.add_dag("d", old, project.commit("new", old, after(size_of_side)))
            # GNU time gives the largest resident size among agentflow and the git commands it ran.
            usage = Path(folder, "usage")
            started = time.monotonic()
            report = json.loads(project.run("time", "--format=%M", f"--output={usage}", *command))
            peak = int(usage.read_text()) // 1024
            worst = max(worst, peak)
            seconds = time.monotonic() - started
            print(f"{name}: {peak} MiB, {seconds:.0f} s, {len(report['flags'])} flags", flush=True)
    return int(worst > MEMORY_CAP_MIB)


def main() -> int:
    def absolute(path: str) -> Path:
        return Path(path).resolve(strict=True)

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=absolute)
    modes = parser.add_subparsers(dest="mode", required=True)
    of_history = modes.add_parser("history")
    of_history.add_argument("--commits", type=int, default=15)
    of_history.add_argument("repositories", type=absolute, nargs="+")
    of_planted = modes.add_parser("planted")
    of_planted.add_argument("--files", type=int, default=5)
    of_planted.add_argument("repositories", type=absolute, nargs="+")
    modes.add_parser("memory").add_argument("--megabytes", type=int, default=200)
    arguments = parser.parse_args()
    if arguments.mode == "history":
        return history(arguments.binary, arguments.repositories, arguments.commits)
    if arguments.mode == "planted":
        return planted(arguments.binary, arguments.repositories, arguments.files)
    return memory(arguments.binary, arguments.megabytes)


if __name__ == "__main__":
    sys.exit(main())
