"""Prints an ABI without the growth that is allowed since a record: abi_growth.py RECORD CURRENT

abidiff's own suppression for fields at a struct's end also lets through fields in its middle.
"""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree

# Options and ingot_architecture start with their size, and the others are made only by the library.
MAY_GROW = re.compile(r"ingot_(\w+_options|architecture|tensor_info|tensor_pair|key_difference|note|schema_entry)")
# The record of 1.0.0 lacks these parameters, which its functions had. It was made with a suppression that hides a
# handle's fields, and where a file has only the handle's declaration, abidw then drops all that mentions it.
UNRECORDED = {
    "1.0.0": {
        "ingot_check": "out",
        "ingot_edit": "report",
        "ingot_model_add": "tensor",
        "ingot_model_check": "out",
        "ingot_model_get": "out",
        "ingot_model_tensor": "out",
        "ingot_schema_open_tensor": "components",
        "ingot_tensor_encode": "tensor",
        "ingot_tensor_hash": "tensor",
        "ingot_tensor_statistics": "tensor",
    }
}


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
    unrecorded = UNRECORDED.get(Path(sys.argv[1]).parent.name, {})
    for function in current.iter("function-decl"):
        for parameter in function.findall(f"parameter[@name='{unrecorded.get(function.attrib['name'])}']"):
            function.remove(parameter)
    print(ElementTree.tostring(current, encoding="unicode"))


if __name__ == "__main__":
    main()
