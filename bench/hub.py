"""Converting straight from a hub on loopback, whose latency and rate for each connection are those of a far one."""

import json
import os

import numpy as np
from checkpoint_layers import gptq, save, save_folder
from common import COMMAND, Table, Words, best_command_seconds, best_seconds, peak_mib, run_quietly, scratch_folder
from mock_hub import MockHub

LATENCY, RATE = 0.05, 20e6
SHARDS = 160


def main() -> None:
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((4096, 4096), np.float32).astype(np.float16)
    layer = gptq(rng, 8192, 8192, group=128, sym=True)
    with scratch_folder() as folder, MockHub(LATENCY, RATE) as hub:
        environment = hub.environment(folder / "hf")
        os.environ.clear()
        os.environ.update(environment)
        out = folder / "out.gguf"
        table = Table(
            f"From a hub with {LATENCY * 1e3:.0f} ms of latency and {RATE / 1e6:.0f} MB/s for each connection"
        )

        dense = {f"{i}.{name}": values for i in range(24) for name, values in (("weight", matrix), ("bias", matrix[0]))}
        packed = {name: values for i in range(12) for name, values in layer.named(str(i)).items()}
        for name, tensors, config, type in (
            ("F16", dense, {}, "Q4_K"),
            ("GPTQ", packed, {"quantization_config": layer.settings}, "Q4_0"),
        ):
            weights = save_folder(folder / name, tensors, config) / "model.safetensors"
            size = weights.stat().st_size
            hub.publish(f"acme/{name}", weights.parent)
            words: Words = [COMMAND, "convert", f"hf://acme/{name}", out, "--type", type, "--threads", "2"]
            seconds = best_command_seconds({"ours": words}, out, rounds=2)["ours"]
            work, measured = f"{name} to {type}", f"{size / 1e6:.0f} MB in {seconds:.2f} s"
            table.row(work, measured, size / seconds / 1e6, at_least=100, unit=" MB/s")
            out.unlink()
            hub.requests.clear()
            table.row(f"{work}, resident memory", "", peak_mib(words), at_most=256, unit=" MiB")
            table.row(
                f"{work}, bytes fetched over the weights'",
                f"{len(hub.requests)} requests",
                hub.sent / size,
                at_most=1.05,
            )
            weights.unlink()

        (shards := folder / "shards").mkdir()
        files = {f"{i}.weight": f"model-{i + 1:05}-of-{SHARDS:05}.safetensors" for i in range(SHARDS)}
        for name, file in files.items():
            save(shards / file, {name: matrix[:64]})
        (shards / "model.safetensors.index.json").write_text(json.dumps({"weight_map": files}))
        hub.publish("acme/shards", shards)
        seconds = best_seconds({"ours": lambda: run_quietly([COMMAND, "inspect", "hf://acme/shards"])}, 2)["ours"]
        table.row(f"`inspect` of {SHARDS} shards", f"{seconds:.2f} s", seconds / LATENCY, unit=" round trips")


if __name__ == "__main__":
    main()
