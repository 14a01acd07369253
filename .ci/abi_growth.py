"""Prints an ABI without the growth that is allowed since a record: abi_growth.py RECORD CURRENT

abidiff's own suppression for fields at a struct's end also lets through fields in its middle.
"""

import re
import sys
from xml.etree import ElementTree

# Options start with their size, and the others are made only by the library.
MAY_GROW = re.compile(r"ingot_(\w+_options|tensor_info|tensor_pair|key_difference|note|schema_entry)")


def growing_structs(abi: ElementTree.Element) -> list[ElementTree.Element]:
    structs = (each for each in abi.iter("class-decl") if "size-in-bits" in each.attrib)
    return [each for each in structs if MAY_GROW.fullmatch(each.attrib["name"])]


def main() -> None:
    record, current = (ElementTree.parse(path).getroot() for path in sys.argv[1:])
    old_sizes = {struct.attrib["name"]: int(struct.attrib["size-in-bits"]) for struct in growing_structs(record)}
    for struct in growing_structs(current):
        size = int(struct.attrib["size-in-bits"])
        kept = min(size, old_sizes.get(struct.attrib["name"], size))
        struct.set("size-in-bits", str(kept))
        for field in struct.findall("data-member"):
            if int(field.attrib["layout-offset-in-bits"]) >= kept:
                struct.remove(field)
    print(ElementTree.tostring(current, encoding="unicode"))


if __name__ == "__main__":
    main()
