"""Mean KL divergence from the unquantized model: ingot's files beside llama-quantize's, with no text and with the same.

Every step leaves its result in the work folder, so a run that is stopped carries on where it was. A measurement is
kept under the hash of the file that it measured, so after a change only the rows that changed are measured again.
"""

import argparse
import hashlib
import json
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from common import BUILD, COMMAND, PEER, Words, run_quietly
from huggingface_hub import snapshot_download
from quality_texts import calibration_text, evaluation_text
from widen_model import widen

CONTEXT = 512
WIDE = "-wide"  # Padded with zeros, so that the K formats fit every row.
MODELS = {
    "135m": "HuggingFaceTB/SmolLM2-135M-Instruct",
    "pythia": "EleutherAI/pythia-160m",
    "360m": "HuggingFaceTB/SmolLM2-360M-Instruct",  # Left out of all tuning.
}
TARGET_MODEL = "135m" + WIDE
PRESETS = ["Q4_K_M", "Q3_K_M", "IQ2_XS"]
NEEDS_IMPORTANCE = ("IQ1", "IQ2", "IQ3_XXS")  # llama-quantize refuses these with no text.


@dataclass(frozen=True)
class Row:
    title: str
    has_text: bool  # For both sides.
    options: str  # ingot's, with the fields of Subject.ours().
    targets: dict[str, float]  # On TARGET_MODEL, by preset.
    at_most: float | None  # On any model.


HELD = "--tensor-type ^token_embd={embedding}"
ROWS = {
    "plain": Row("The preset", False, "--preset {preset}", {}, None),
    "auto": Row("`--auto-imatrix`", False, "--preset {preset} --auto-imatrix", {"Q4_K_M": 0.5, "Q3_K_M": 0.55}, 0.9),
    "size": Row("`--size`", False, "--size {size}", {"Q4_K_M": 0.35, "Q3_K_M": 0.25}, 0.9),
    "held": Row("`--size`, embedding held", False, "--size {size} " + HELD, {}, 0.9),
    "text": Row("`--calibration`", True, "--preset {preset}", {"Q4_K_M": 0.85, "Q3_K_M": 0.75}, 0.95),
    "text-size": Row("`--calibration --size`", True, "--size {size}", {"Q4_K_M": 0.5, "Q3_K_M": 0.32}, 0.95),
    "text-held": Row("`--calibration --size`, embedding held", True, "--size {size} " + HELD, {}, 0.95),
}


@dataclass(frozen=True)
class Divergence:
    mean: float
    standard_error: float

    def __str__(self) -> str:
        return f"{self.mean:.4f} ± {self.standard_error:.4f}"


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    if not path.exists():
        partial = path.with_name("partial-" + path.name)
        make(partial)
        partial.rename(path)
    return path


def output_of(words: Words) -> str:
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True).stdout


def folder_of(name: str, work: Path) -> Path:
    def make(out: Path) -> None:
        if name.endswith(WIDE):
            widen(folder_of(name.removesuffix(WIDE), work), out)
        else:
            files = ["config.json", "tokenizer*", "special_tokens_map.json", "model*.safetensors*"]
            snapshot_download(MODELS[name], allow_patterns=files, local_dir=out)

    (work / name).mkdir(exist_ok=True)
    return cached(work / name / "folder", make)


@dataclass
class Subject:
    """One model, and all that is made from it."""

    name: str
    root: Path
    chunks: int
    calibration_chunks: int
    threads: int

    def __post_init__(self) -> None:
        self.work = self.root / self.name
        self.folder = folder_of(self.name, self.root)
        self.model = cached(
            self.work / "F32.gguf", lambda out: self.ingot("convert", self.folder, out, "--type", "F32")
        )
        self.calibration_text = cached(self.root / "calibration.txt", lambda out: out.write_text(calibration_text()))
        self.evaluation_text = cached(self.root / "evaluation.txt", lambda out: out.write_text(evaluation_text()))

    def ingot(self, *words: str | Path) -> None:
        run_quietly([COMMAND, *words, "--threads", str(self.threads), "--force"])

    def importance(self) -> Path:
        sizes = f"-c {CONTEXT} -b {CONTEXT} --chunks {self.calibration_chunks} -t {self.threads}".split()
        words: Words = [PEER / "bin" / "llama-imatrix", "-m", self.model, "-f", self.calibration_text, *sizes]
        path = self.work / f"imatrix-{self.calibration_chunks}.gguf"
        return cached(path, lambda out: run_quietly([*words, "--no-ppl", "-o", out]))

    def calibration(self) -> Path:
        text: Words = ["--text", self.calibration_text, "--chunks", str(self.calibration_chunks)]
        path = self.work / f"calibration-{self.calibration_chunks}.gguf"
        return cached(path, lambda out: self.ingot("calibrate", self.folder, out, *text))

    def theirs(self, preset: str, has_text: bool) -> Path:
        def make(out: Path) -> None:
            flags: Words = ["--imatrix", self.importance()] if has_text else []
            run_quietly([PEER / "bin" / "llama-quantize", *flags, self.model, out, preset, str(self.threads)])

        return cached(self.work / f"peer-{preset}-{self.calibration_chunks if has_text else 0}.gguf", make)

    def ours(self, preset: str, row: str) -> Path:
        theirs = self.theirs(preset, ROWS[row].has_text)
        tensors = json.loads(output_of([COMMAND, "inspect", theirs, "--json"]))["tensors"]
        embedding = next(tensor["dtype"] for tensor in tensors if tensor["name"] == "token_embd.weight")
        options = ROWS[row].options.format(preset=preset, size=theirs.stat().st_size, embedding=embedding).split()
        calibration: Words = ["--calibration", self.calibration()] if ROWS[row].has_text else []
        out = self.work / f"ingot-{preset}-{row}.gguf"
        self.ingot("convert", self.model, out, *options, *calibration)
        return out

    def report_of(self, model: Path) -> Path:
        with model.open("rb") as file:
            return self.work / f"{hashlib.file_digest(file, 'sha256').hexdigest()[:16]}-{self.chunks}.json"

    def measure(self, models: Sequence[Path]) -> dict[Path, Divergence]:
        """In one call, which runs the unquantized model once for them all."""
        reports = {model: self.report_of(model) for model in models}
        missing = [model for model, report in reports.items() if not report.exists()]
        if missing:
            sizes = ["--chunks", str(self.chunks), "--threads", str(self.threads)]
            words: Words = [COMMAND, "evaluate", self.model, *missing, "--text", self.evaluation_text, *sizes, "--json"]
            for model, figures in zip(missing, json.loads(output_of(words))["models"], strict=True):
                reports[model].write_text(json.dumps(figures))
        found = {model: json.loads(report.read_text()) for model, report in reports.items()}
        return {model: Divergence(each["kl_mean"], each["kl_mean_error"]) for model, each in found.items()}


def print_table(subject: Subject, presets: list[str], rows: list[str]) -> None:
    cases = [(p, row) for p in presets for row in rows if ROWS[row].has_text or not p.startswith(NEEDS_IMPORTANCE)]
    files = {
        (preset, row): (subject.theirs(preset, ROWS[row].has_text), subject.ours(preset, row)) for preset, row in cases
    }
    divergence = subject.measure([path for pair in files.values() for path in pair])
    print(f"\n### Mean KL divergence on {subject.name}, over {subject.chunks * CONTEXT:,} tokens\n")
    print("| Beside | Text | ingot's options | llama-quantize | ingot | Ratio | Target | Met |\n" + "|---" * 8 + "|")
    for (preset, name), (theirs, ours) in files.items():
        row, ratio = ROWS[name], divergence[ours].mean / divergence[theirs].mean
        target = row.targets.get(preset, row.at_most) if subject.name == TARGET_MODEL else row.at_most
        verdict = ["", ""] if target is None else [f"at most {target:g}", "yes" if ratio <= target else "**no**"]
        cells = [
            preset,
            "yes" if row.has_text else "no",
            row.title,
            divergence[theirs],
            divergence[ours],
            f"{ratio:.2f}",
        ]
        print("| " + " | ".join(map(str, cells + verdict)) + " |", flush=True)
        ours.unlink()


def print_int4_table(subject: Subject) -> None:
    from quality_transformers import mean_divergences  # Importing torch takes seconds.

    plain, calibrated = subject.work / "int4", subject.work / "int4-calibrated"
    subject.ingot("convert", subject.folder, f"{plain}/", "--scheme", "int4")
    subject.ingot(
        "convert", subject.folder, f"{calibrated}/", "--scheme", "int4", "--calibration", subject.calibration()
    )
    text = subject.evaluation_text.read_text()
    nearest, ours = mean_divergences(subject.folder, [plain, calibrated], text, subject.chunks, CONTEXT)
    print(f"\n### `--scheme int4` on {subject.name}, in transformers\n")
    print("| Rounded to nearest | `--calibration` | Ratio |\n|---|---|---|")
    print(f"| {Divergence(*nearest)} | {Divergence(*ours)} | {ours[0] / nearest[0]:.2f} |", flush=True)


def main() -> None:
    models = [TARGET_MODEL, "pythia", "360m" + WIDE, "135m", "360m"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=models, choices=models)
    parser.add_argument("--presets", nargs="*", default=PRESETS)
    parser.add_argument("--rows", nargs="+", default=[*ROWS, "int4"], choices=[*ROWS, "int4"])
    parser.add_argument("--chunks", type=int, default=8, help=f"of {CONTEXT} tokens; the second half of each is scored")
    parser.add_argument("--calibration-chunks", type=int, default=16)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--work", type=Path, default=BUILD / "quality")
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    for name in arguments.models:
        subject = Subject(name, arguments.work, arguments.chunks, arguments.calibration_chunks, arguments.threads)
        if rows := [row for row in arguments.rows if row in ROWS]:
            print_table(subject, arguments.presets, rows)
        if "int4" in arguments.rows and name.endswith(WIDE):  # Its groups of 128 fit every row of these.
            print_int4_table(subject)


if __name__ == "__main__":
    main()
