"""Checks that includes run one way between folders, and that only src/os/ includes the system's headers."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# Each includes only from those before it.
FOLDERS = "os base dtype codec layout storage source tensor format checkpoint model open convert"
# Those of C11 that mean the same on every system. locale.h, signal.h, threads.h and time.h do not.
STANDARD = """assert ctype errno fenv float inttypes limits math setjmp stdalign stdarg stdatomic stdbool stddef stdint
    stdio stdlib string"""
COMPILERS = "arm_neon cpuid emmintrin immintrin xmmintrin"
DEPENDENCIES = "cuda pcre2 vulkan/vulkan_core yajl/yajl_parse zlib"
PORTABLE = {f"{name}.h" for name in f"{STANDARD} {COMPILERS} {DEPENDENCIES}".split()}
INCLUDE = re.compile(r'^\s*#\s*include\s*([<"])([^>"]+)', re.MULTILINE)

# Standard headers declare these on Linux, but not on every system.
NOT_PORTABLE = re.compile(
    r"\b(v?asprintf|memmem|memrchr|mempcpy|stpn?cpy|strndup|strsep|strchrnul|strverscmp|strcasestr|getline|qsort_r"
    r"|aligned_alloc|open_memstream)\("
)
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)


def faults_of(file: Path, root: Path) -> Iterator[str]:
    order = FOLDERS.split()
    top, folder = file.relative_to(root).parts[:2]
    if top == "src" and folder not in order:
        yield "its folder has no place in the order"
        return
    if top in ("src", "cli", "python") and folder not in ("os", "posix"):
        for name in NOT_PORTABLE.findall(COMMENT.sub("", file.read_text())):
            yield f"{name}() is not on every system; see base/text.h and base/memory.h"
    for bracket, header in INCLUDE.findall(file.read_text()):
        first = header.split("/")[0]
        if first == "ingot":
            continue
        if bracket == "<":
            if top in ("src", "include") and folder != "os" and header not in PORTABLE:
                yield f"<{header}> is the system's, and belongs in src/os/"
        elif top != "src":
            if first in order or first == "..":
                yield f'"{header}" is not public'
        elif first not in order[: order.index(folder) + 1]:
            yield f'"{header}" is not in this folder or one before it'


def main(root: Path) -> int:
    files = sorted(
        file
        for top in ("include", "src", "cli", "companion", "python")
        for file in (root / top).rglob("*")
        if file.suffix in (".c", ".h", ".cu")
    )
    faults = [f"{file.relative_to(root)}: {fault}" for file in files for fault in faults_of(file, root)]
    print("\n".join(faults) or f"includes: {len(files)} files pass")
    return 1 if faults or not files else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT))
