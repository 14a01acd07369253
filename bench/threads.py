"""The share of a run that only one thread can spend at a time, and the gain from many threads that follows from it."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from common import COMMAND, Table, Words, peak_mib, run_quietly, scratch_folder
from large_model import make_large_model

FEW = 2
MANY = {"Q4_K_M": 9, "Q8_0": 5}  # The fewest threads that write through mappings.
PROJECTED = (8, 16, 32, 64)


@dataclass(order=True)
class CpuSeconds:
    whole: float
    locked: float
    alone: float

    def projected(self, threads: int) -> float:
        """Seconds on so many cores, if memory and the disk keep up. Other work goes on while a lock is held."""
        return self.alone + max((self.whole - self.alone) / threads, self.locked)


def cpu_seconds(words: Words, out: Path, timer: Path) -> CpuSeconds:
    out.unlink(missing_ok=True)
    result = subprocess.run(words, env=os.environ | {"LD_PRELOAD": str(timer)}, capture_output=True, check=True)
    return CpuSeconds(*map(float, result.stderr.splitlines()[-1].split()))


def main() -> None:
    with scratch_folder() as folder:
        model, out, timer = make_large_model(folder), folder / "out.gguf", folder / "serial_time.so"
        source = Path(__file__).with_name("serial_time.c")
        run_quietly(["cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", source, "-o", timer])

        def ours(preset: str, threads: int) -> Words:
            return [COMMAND, "convert", model, out, "--type", preset, "--force", "--threads", str(threads)]

        table = Table(f"Many threads, for {model.stat().st_size / 1e9:.1f} GB of BF16")
        for preset, many_threads in MANY.items():
            rounds = [[cpu_seconds(ours(preset, n), out, timer) for n in (FEW, many_threads)] for _ in range(7)]
            few, many = map(min, zip(*rounds, strict=True))
            for way, cpu, target in (("plain writes", few, None), ("mapped writes", many, 3)):
                measured = f"{cpu.locked:.3f} s in locks and {cpu.alone:.3f} s alone, of {cpu.whole:.2f} s"
                share = 100 * (cpu.locked + cpu.alone) / cpu.whole
                table.row(f"{preset}, one thread at a time, with {way}", measured, share, at_most=target, unit="%")
            for threads in PROJECTED:
                measured = f"a projection; with plain writes {few.whole / few.projected(threads):.1f}x"
                seconds = (many if threads >= many_threads else few).projected(threads)
                table.row(f"{preset}, {threads} threads over one", measured, few.whole / seconds)
        table.row("Q4_K_M, resident memory", "64 threads", peak_mib(ours("Q4_K_M", 64)), at_most=64, unit=" MiB")


if __name__ == "__main__":
    main()
