"""Rewrites the table of docs/architectures.md from `ingot architectures`: architectures.py INGOT"""

import json
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "architectures.md"
HEADER = "| In llama.cpp | Classes. Those marked * have a projector too. |\n|---|---|\n"


def current_page(command: Path | str) -> str:
    classes: dict[str, list[str]] = {}
    for row in json.loads(subprocess.check_output([command, "architectures", "--json"])):
        classes.setdefault(row["name"], []).append(f"`{row['hf_class']}`" + "*" * row["has_projector"])
    table = HEADER + "".join(f"| `{name}` | {', '.join(classes[name])} |\n" for name in sorted(classes))
    return re.sub(re.escape(HEADER) + r"(\|.*\n)*", lambda _: table, PAGE.read_text())


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    PAGE.write_text(current_page(sys.argv[1]))
