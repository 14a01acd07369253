"""Gathering a calibration, probes apart, beside llama-imatrix on the same model, text and llama.cpp."""

from common import COMMAND, PEER, Table, Words, best_command_seconds, peak_mib, run_quietly, scratch_folder
from model_folders import write_llama

LAYERS, CHUNKS, THREADS = 4, "4", "2"


def main() -> None:
    table = Table("Gathering a calibration")
    with scratch_folder() as folder:
        model, text, out = folder / "model.gguf", folder / "text.txt", folder / "out.gguf"
        write_llama(folder / "model", LAYERS)
        run_quietly([COMMAND, "convert", folder / "model", model])
        text.write_text(" ".join(str(number**3) for number in range(2000)))
        ours: Words = [COMMAND, "calibrate", model, out, "--text", text, "--no-probes", "--force"]
        theirs: Words = [PEER / "bin" / "llama-imatrix", "-m", model, "-f", text, "-o", out, "--no-ppl", "-b", "512"]
        ours, theirs = ([*words, "--chunks", CHUNKS, "--threads", THREADS] for words in (ours, theirs))
        seconds = best_command_seconds({"ours": ours, "theirs": theirs}, out, rounds=2)
        measured = f"{seconds['ours']:.1f} s; llama-imatrix {seconds['theirs']:.1f} s"
        table.row("Time, over llama-imatrix's", measured, seconds["ours"] / seconds["theirs"], at_most=2)
        our_memory, their_memory = peak_mib(ours), peak_mib(theirs)
        measured = f"{our_memory:.0f} MiB; llama-imatrix {their_memory:.0f} MiB"
        table.row("Resident memory, over llama-imatrix's", measured, our_memory / their_memory)


if __name__ == "__main__":
    main()
