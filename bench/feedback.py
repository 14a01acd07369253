"""`ingot convert --calibration` beside llama-quantize with the same file as its importance matrix."""

from pathlib import Path

import gguf
import numpy as np
from common import COMMAND, Table, Words, best_command_seconds, peak_mib, scratch_folder
from make_model import make_model
from peer_quantize import peer_seconds

LAYERS, RANK, TOKENS = 2, 128, 65536


def make_calibration(model: Path, path: Path) -> None:
    """Random statistics, since the time that they take does not depend on their values."""
    rng, writer = np.random.default_rng(2), gguf.GGUFWriter(path, "llama")
    writer.add_type("imatrix")
    writer.add_array("imatrix.datasets", ["random"])
    writer.add_uint32("imatrix.chunk_count", TOKENS // 512)
    writer.add_uint32("imatrix.chunk_size", 512)
    writer.add_uint32("ingot.calibration.version", 1)
    for weight in gguf.GGUFReader(model).tensors:
        if len(weight.shape) == 2 and weight.name != "token_embd.weight":
            columns = int(weight.shape[0])
            factors = rng.normal(0, (0.5 / RANK) ** 0.5, (1, RANK, columns))
            writer.add_tensor(f"{weight.name}.in_sum2", (TOKENS * rng.lognormal(0, 1, (1, columns))).astype(np.float32))
            writer.add_tensor(f"{weight.name}.counts", np.full((1, 1), TOKENS, np.float32))
            writer.add_tensor(f"{weight.name}.factors", factors.astype(np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    with scratch_folder() as folder:
        model, calibration, out = folder / "model.gguf", folder / "calibration.gguf", folder / "out.gguf"
        make_model(model, LAYERS)
        make_calibration(model, calibration)

        def ours(preset: str, option: str = "--calibration") -> Words:
            return [COMMAND, "convert", model, out, "--preset", preset, option, calibration, "--threads", "2"]

        table = Table(f"Error feedback of rank {RANK}, on {model.stat().st_size / 1e6:.0f} MB of BF16 and two threads")
        best = best_command_seconds({"ours": ours("Q4_K_M")}, out, rounds=2)
        best["peer"] = peer_seconds(model, out, "Q4_K_M", calibration)
        measured = f"{best['ours']:.2f} s; llama-quantize with importance {best['peer']:.2f} s"
        table.row("Q4_K_M", measured, best["peer"] / best["ours"], at_least=5)

        for preset in ("Q4_K_M", "IQ2_XS"):
            best = best_command_seconds({"fed": ours(preset), "plain": ours(preset, "--imatrix")}, out, rounds=2)
            measured = f"{best['fed']:.2f} s; --imatrix {best['plain']:.2f} s"
            table.row(f"Time for {preset}, over that with importance alone", measured, best["fed"] / best["plain"])

        out.unlink(missing_ok=True)
        table.row("Q4_K_M, resident memory", "rows of up to 5,632", peak_mib(ours("Q4_K_M")), unit=" MiB")


if __name__ == "__main__":
    main()
