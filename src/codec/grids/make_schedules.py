"""Writes schedules.h from scalar/grid_entries.h. Run it, then clang-format, if the schedules' form changes."""

import itertools
import re
from pathlib import Path

HERE = Path(__file__).parent
END_OF_ROW = 255
LEAST_SHARING = 3  # A merge that serves fewer rows saves no more than it costs to store.

HEADER = """\
/* Made by make_schedules.py: for each grid, how to find the cheapest column of every row in few steps.
 * stages/grid_nearest.h explains the numbers. */
#ifndef INGOT_CODEC_GRIDS_SCHEDULES_H
#define INGOT_CODEC_GRIDS_SCHEDULES_H

#include <stdint.h>
"""


def rows_by_column(name: str, entries: list[int]) -> list[set[int]]:
    """Returns, for each column, the rows in which it makes an entry."""
    radix, digit_bits, digits = (8, 3, 4) if name.startswith("iq3") else (3, 2, 8)
    side = radix ** (digits // 2)
    users: list[set[int]] = [set() for _ in range(side)]
    for entry in entries:
        cell = sum((entry >> (digit_bits * k)) % 2**digit_bits * radix**k for k in range(digits))
        users[cell % side].add(cell // side)
    return users


def merge_terms(users: list[set[int]]) -> list[int]:
    """Keeps replacing the two terms that the most rows share with a new one. Returns the pairs, one after another."""
    merges: list[int] = []
    while len(users) < END_OF_ROW:
        pairs = itertools.combinations(range(len(users)), 2)
        first, second = max(pairs, key=lambda pair: len(users[pair[0]] & users[pair[1]]))
        shared = users[first] & users[second]
        if len(shared) < LEAST_SHARING:
            break
        users[first] -= shared
        users[second] -= shared
        users.append(shared)
        merges += [first, second]
    return merges


def c_array(name: str, numbers: list[int]) -> str:
    return f"static const uint8_t {name}[] = {{{', '.join(map(str, numbers))},}};\n"


def schedule_of(name: str, entries: list[int]) -> str:
    users = rows_by_column(name, entries)
    side = len(users)
    merges = merge_terms(users)
    rows: list[int] = []
    for row in range(side):
        rows += [term for term, used_by in enumerate(users) if row in used_by] + [END_OF_ROW]
    return "\n" + c_array(f"{name}_merges", merges) + c_array(f"{name}_rows", rows)


def main() -> None:
    source = (HERE.parent / "scalar" / "grid_entries.h").read_text()
    text = HEADER
    for name, body in re.findall(r"(\w+)_entries\[\d+\] = \{(.*?)\}", source, re.DOTALL):
        text += schedule_of(name, [int(word, 16 if "x" in word else 8) for word in re.findall(r"\w+", body)])
    (HERE / "schedules.h").write_text(text + "\n#endif\n")


if __name__ == "__main__":
    main()
