"""How well the disk's work overlaps ours: reading from a cold cache, and replacing a file."""

from pathlib import Path

from common import COMMAND, Table, best_seconds, run_quietly, scratch_folder, sync
from large_model import make_large_model

ROUNDS = 5


def quantize(model: Path, out: Path, threads: int) -> None:
    run_quietly([COMMAND, "convert", model, out, "--type", "Q4_K_M", "--force", "--threads", str(threads)])


def cold_row(table: Table, model: Path, out: Path) -> None:
    def clear() -> None:
        out.unlink(missing_ok=True)

    def chill() -> None:
        clear()
        sync(model, then_evict=True)

    works = {
        "reading": lambda: run_quietly(["dd", f"if={model}", "of=/dev/null", "bs=1M"]),
        "ours": lambda: quantize(model, out, 1),
    }
    cold = best_seconds(works, ROUNDS, before=chill)
    warm = best_seconds({"ours": works["ours"]}, ROUNDS, before=clear)["ours"]
    table.row(
        "From a cold cache on one thread, over the larger of reading alone and converting warm",
        f"{cold['ours']:.2f} s; reading {cold['reading']:.2f} s; warm {warm:.2f} s",
        cold["ours"] / max(cold["reading"], warm),
        at_most=1.15,
    )


def replacing_row(table: Table, model: Path, out: Path) -> None:
    def write_then_sync() -> None:
        fresh = out.with_name("fresh.gguf")
        quantize(model, fresh, 2)
        sync(fresh)
        fresh.replace(out)

    sync(out)
    best = best_seconds({"ours": lambda: quantize(model, out, 2), "in turn": write_then_sync}, ROUNDS)
    table.row(
        "Replacing a file on two threads, beside writing, syncing and renaming in turn",
        f"{best['ours']:.2f} s; in turn {best['in turn']:.2f} s",
        best["in turn"] / best["ours"],
        at_least=1.25,
    )


def main() -> None:
    with scratch_folder() as folder:
        model, out = make_large_model(folder), folder / "out.gguf"
        table = Table(f"The disk, for {model.stat().st_size / 1e9:.1f} GB of BF16 to Q4_K_M")
        cold_row(table, model, out)
        replacing_row(table, model, out)


if __name__ == "__main__":
    main()
