"""Mean KL divergence from the unquantized model: ingot's presets beside llama-quantize's.

Every step leaves its result in the work folder, so a run that is stopped carries on where it was. A measurement is
kept under the hash of the file that it measured, so after a change to an encoder only the rows that changed run again.
"""

import argparse
import hashlib
import math
import re
import subprocess
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from pydoc_data.topics import topics

from common import BUILD, COMMAND, PEER, Words, run_quietly
from huggingface_hub import snapshot_download

CONTEXT = 512
IMPORTANCE_CHUNKS = 16
EITHER_WAY = ["Q4_K_M", "Q2_K", "Q3_K_M", "IQ4_XS", "Q5_K_M", "Q6_K"]
ROWS = [row for preset in EITHER_WAY for row in (preset, preset + "+")] + ["IQ3_XXS+", "IQ2_XS+"]
LICENCES = ["GPL-3", "Apache-2.0", "GFDL-1.3", "MPL-2.0"]
MODELS = ["openai-community/gpt2", "distilbert/distilgpt2"]


@dataclass(frozen=True)
class Divergence:
    mean: float
    standard_error: float

    def __str__(self) -> str:
        return f"{self.mean:.5f} ± {self.standard_error:.5f}"

    def is_no_higher_than(self, other: "Divergence") -> bool:
        return self.mean - other.mean <= math.hypot(self.standard_error, other.standard_error)


def prose_of(texts: Iterable[str]) -> str:
    """Their paragraphs of running text, once each and unwrapped: no tables, headings or code."""
    paragraphs = (" ".join(part.split()) for text in texts for part in text.split("\n\n") if part[:3].strip())
    prose = (text for text in paragraphs if len(text) > 200 and sum(map(str.isalpha, text)) > 0.75 * len(text))
    return "\n\n".join(dict.fromkeys(prose))


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        partial = path.with_name("partial-" + path.name)
        make(partial)
        partial.rename(path)
    return path


class Subject:
    """One model, with its importance matrix and its own logits to compare with."""

    def __init__(self, name: str, work: Path, chunks: int, threads: int) -> None:
        self.work = work / name.replace("/", "--")
        self.work.mkdir(parents=True, exist_ok=True)
        self.chunks, self.threads = chunks, str(threads)
        self.model = cached(self.work / "F32.gguf", lambda out: self.convert(name, out))
        self.logits = cached(self.work / f"{chunks}.logits", self.record_logits)

    @staticmethod
    def convert(name: str, out: Path) -> None:
        folder = snapshot_download(name, allow_patterns=["config.json", "tokenizer*", "model*.safetensors*"])
        run_quietly([COMMAND, "convert", folder, out, "--type", "F32", "--force"])

    def peer_words(self, program: str, model: Path, chunks: int) -> Words:
        sizes = ["-c", str(CONTEXT), "-b", str(CONTEXT), "--chunks", str(chunks), "-t", self.threads]
        return [PEER / "bin" / program, "-m", model, *sizes]

    def record_logits(self, out: Path) -> None:
        text = self.work / "python-reference.txt"
        text.write_text(prose_of(topics[name] for name in sorted(topics)))
        words = self.peer_words("llama-perplexity", self.model, self.chunks)
        run_quietly([*words, "-f", text, "--kl-divergence-base", out])

    def measure_importance(self, out: Path) -> None:
        text = self.work / "licences.txt"
        text.write_text(prose_of(Path("/usr/share/common-licenses", name).read_text() for name in LICENCES))
        words = self.peer_words("llama-imatrix", self.model, IMPORTANCE_CHUNKS)
        run_quietly([*words, "-f", text, "-o", out, "--no-ppl"])

    def quantize(self, program: Words, row: str, out: Path) -> None:
        flags: Words = []
        if row.endswith("+"):
            flags = ["--imatrix", cached(self.work / "imatrix.gguf", self.measure_importance)]
        run_quietly([*program, *flags, self.model, out, row.rstrip("+"), self.threads])

    def divergence_of(self, model: Path) -> Divergence:
        def measure(out: Path) -> None:
            words = self.peer_words("llama-perplexity", model, self.chunks)
            words = [*words, "--kl-divergence-base", self.logits, "--kl-divergence"]
            with out.open("w") as report:
                subprocess.run(words, stdout=report, stderr=subprocess.STDOUT, check=True)

        with model.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        report = cached(self.work / f"{digest}-{self.chunks}.txt", measure)
        found = re.search(r"Mean +KLD: +(\S+) ± +(\S+)", report.read_text())
        if not found:
            raise RuntimeError(f"{report} gives no KL divergence")
        return Divergence(float(found[1]), float(found[2]))

    def theirs(self, row: str) -> Divergence:
        program = [PEER / "bin" / "llama-quantize"]
        return self.divergence_of(cached(self.work / f"peer-{row}.gguf", lambda out: self.quantize(program, row, out)))

    def ours(self, row: str, effort: str) -> Divergence:
        out = self.work / f"ingot-{row}-{effort}.gguf"
        self.quantize([COMMAND, "quantize", "--effort", effort], row, out)
        divergence = self.divergence_of(out)
        out.unlink()
        return divergence


def print_table(name: str, subject: Subject, rows: list[str], efforts: list[str]) -> None:
    print(f"\n### Mean KL divergence on {name}, over {subject.chunks * CONTEXT:,} tokens\n")
    print("| Preset | Importance | llama-quantize |" + "".join(f" ingot, {effort} effort |" for effort in efforts))
    print("|---" * (3 + len(efforts)) + "|", flush=True)
    for row in rows:
        theirs = subject.theirs(row)
        cells = [row.rstrip("+"), "yes" if row.endswith("+") else "no", str(theirs)]
        for effort in efforts:
            ours = subject.ours(row, effort)
            verdict = "" if ours.is_no_higher_than(theirs) else " **higher**"
            cells.append(f"{ours} ({ours.mean / theirs.mean - 1:+.0%}){verdict}")
        print("| " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=MODELS, help="widths are multiples of 256")
    parser.add_argument("--rows", nargs="+", default=ROWS, help="presets; a trailing + means with importance")
    parser.add_argument("--efforts", nargs="+", default=["default", "best"])
    parser.add_argument(
        "--chunks", type=int, default=32, help=f"of {CONTEXT} tokens; the second half of each is scored"
    )
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--work", type=Path, default=BUILD / "quality")
    arguments = parser.parse_args()
    for name in arguments.models:
        subject = Subject(name, arguments.work, arguments.chunks, arguments.threads)
        print_table(name, subject, arguments.rows, arguments.efforts)


if __name__ == "__main__":
    main()
