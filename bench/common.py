"""What the benchmarks share: our build, the peers, timing and the table of ratios."""

import ctypes
import os
import platform
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("INGOT_BUILD", ROOT / "build" / "release")).resolve()
PEER = Path(os.environ.get("INGOT_PEER", ROOT / "build" / "llama.cpp")).resolve()
COMMAND = BUILD / "ingot"

Work = Callable[[], object]
Words = Sequence[str | Path]


def load_library() -> ctypes.CDLL:
    return ctypes.CDLL(str(BUILD / "libingot.so"))


def cpu_name() -> str:
    lines = (line.partition(":") for line in Path("/proc/cpuinfo").read_text().splitlines())
    fields = {key.strip(): value.strip() for key, _, value in lines}
    if "model name" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def best_seconds(
    works: Mapping[str, Work],
    rounds: int = 7,
    clock: Callable[[], float] = time.perf_counter,
    before: Work | None = None,
) -> dict[str, float]:
    """The best time of each. Rounds are interleaved, so that a slow spell of the machine hits all alike."""
    best = dict.fromkeys(works, float("inf"))
    for _ in range(rounds):
        for name, work in works.items():
            if before:
                before()
            start = clock()
            work()
            best[name] = min(best[name], clock() - start)
    return best


def run_quietly(words: Words, status: int = 0) -> None:
    result = subprocess.run(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    if result.returncode != status:
        raise RuntimeError(f"{words[0]} failed: {result.stderr.decode(errors='replace')[-2000:]}")


def best_command_seconds(commands: Mapping[str, Words], output: Path, rounds: int = 5) -> dict[str, float]:
    """Times whole commands that write `output`, which is removed before each. The first round warms the page cache."""

    def work_of(words: Words) -> Work:
        return lambda: run_quietly(words)

    works = {name: work_of(words) for name, words in commands.items()}
    return best_seconds(works, rounds, before=lambda: output.unlink(missing_ok=True))


def copy_command(source: Path, output: Path) -> Words:
    return ["cp", "--reflink=never", source, output]


def sync(path: Path, *, then_evict: bool = False) -> None:
    """Evicting takes it out of the page cache, as happens to a model that is larger than memory."""
    with path.open("rb") as file:
        os.fsync(file.fileno())
        if then_evict:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def peak_mib(words: Words, status: int = 0) -> float:
    """A command's peak resident memory. GNU time starts it, since a child of Python would inherit Python's peak."""
    with tempfile.NamedTemporaryFile("r") as report:
        run_quietly(["/usr/bin/time", "--quiet", "--format=%M", f"--output={report.name}", *words], status)
        return int(report.read()) / 1024


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """On the build's disk: the system's temporary folder may be in memory."""
    with tempfile.TemporaryDirectory(dir=BUILD, prefix="bench-") as folder:
        yield Path(folder)


class Table:
    """Prints Markdown rows as they are measured, each with its target and whether that is met."""

    def __init__(self, title: str) -> None:
        version = subprocess.run([COMMAND, "--version"], capture_output=True, text=True, check=True).stdout.strip()
        print(f"\n### {title}\n\n{version} on {cpu_name()}\n")
        print("| Work | Measured | Result | Target | Met |\n|---|---|---|---|---|", flush=True)

    def row(
        self,
        work: str,
        measured: str,
        result: float,
        *,
        at_least: float | None = None,
        at_most: float | None = None,
        unit: str = "x",
    ) -> None:
        target, met = "", ""
        if at_least is not None:
            target, met = f"at least {at_least:g}{unit}", "yes" if result >= at_least else "**no**"
        elif at_most is not None:
            target, met = f"at most {at_most:g}{unit}", "yes" if result <= at_most else "**no**"
        figure = f"{result:.0f}" if result >= 100 else f"{result:.3g}"
        print(f"| {work} | {measured} | {figure}{unit} | {target} | {met} |", flush=True)
