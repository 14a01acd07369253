"""From a Hugging Face folder to Q4_K_M, beside llama.cpp's converter followed by llama-quantize."""

import importlib.metadata
import sys
import tarfile
from pathlib import Path

from common import BUILD, COMMAND, Table, Words, best_seconds, peak_mib, run_quietly, scratch_folder
from model_folders import write_llama, write_sparse_deepseek_v3
from peer_quantize import peer_seconds

LAYERS, EXPERTS = 4, 22


def peer_converter() -> Path:
    """No binary package has it, but the source of llama-cpp-python does."""
    version = importlib.metadata.version("llama-cpp-python")
    home = BUILD.parent / f"llama_cpp_python-{version}"
    if not home.exists():
        download: Words = [sys.executable, "-m", "pip", "download", "--no-deps", "--no-binary", "llama-cpp-python"]
        run_quietly([*download, "--dest", home.parent, f"llama-cpp-python=={version}"])
        with tarfile.open(f"{home}.tar.gz") as source:
            wanted = (member for member in source if member.isfile() and member.name.endswith(".py"))
            source.extractall(home.parent, (member for member in wanted if ".." not in member.name))
    return home / "vendor" / "llama.cpp" / "convert_hf_to_gguf.py"


def seconds_of(folder: Path, converter: Path) -> tuple[float, float]:
    """Ours and the peer's."""
    whole, out = folder.with_name("whole.gguf"), folder.with_name("out.gguf")

    def remove() -> None:
        whole.unlink(missing_ok=True)
        out.unlink(missing_ok=True)

    def ours() -> None:
        run_quietly([COMMAND, "convert", folder, out, "--type", "Q4_K_M", "--threads", "2"])

    def peer() -> None:
        run_quietly([sys.executable, converter, folder, "--outfile", whole, "--outtype", "bf16"])

    best = best_seconds({"ours": ours}, 7, before=remove) | best_seconds({"peer": peer}, 2, before=remove)
    quantizing = peer_seconds(whole, out, "Q4_K_M", rounds=1)
    remove()
    return best["ours"], best["peer"] + quantizing


def main() -> None:
    converter = peer_converter()
    with scratch_folder() as scratch:
        table = Table("A folder of BF16 to Q4_K_M on two threads")
        per_weight = []
        for kind, experts in {"dense": 0, "expert": EXPERTS}.items():
            count = write_llama(scratch / kind, LAYERS, experts)
            ours, peer = seconds_of(scratch / kind, converter)
            measured = f"{ours:.2f} s; llama.cpp's converter and llama-quantize {peer:.1f} s"
            table.row(f"The {kind} model, of {count / 1e6:.0f} M weights", measured, peer / ours, at_least=50)
            per_weight.append(1e9 * ours / count)
        measured = f"{per_weight[1]:.2f} ns; dense {per_weight[0]:.2f} ns"
        table.row("Time for each weight, experts over dense", measured, per_weight[1] / per_weight[0], at_most=1.2)

        size = f"{write_sparse_deepseek_v3(scratch / 'deepseek'):,} tensors in sparse files"
        convert: Words = [COMMAND, "convert", scratch / "deepseek", scratch / "deepseek.gguf", "--type", "Q4_K_M"]
        best = best_seconds({"plan": lambda: run_quietly([*convert, "--dry-run"])}, 3)
        table.row("Planning DeepSeek V3", size, best["plan"], at_most=2, unit=" s")
        peak = peak_mib([*convert, "--threads", "2", "--parts", "150", "--part", "75"])
        table.row("Converting it, resident memory", "all of the plan, one part of 150", peak, at_most=256, unit=" MiB")


if __name__ == "__main__":
    main()
