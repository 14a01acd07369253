"""Prints an ABI without the growth that is allowed since a record: abi_growth.py RECORD CURRENT

abidiff's own suppression for fields at a struct's end also lets through fields in its middle.
"""

import re
import sys
from xml.etree import ElementTree

# Options start with their size, and the others are made only by the library.
MAY_GROW = re.compile(r"ingot_(\w+_options|tensor_info|tensor_pair|key_difference|note|schema_entry)")
# abidw leaves out a handle's parameter where the function's file sees no definition of its struct. These functions
# have always had these parameters, though a record may lack them.
UNRECORDED = {
    "ingot_model_add": "tensor",
    "ingot_model_get": "out",
    "ingot_model_tensor": "out",
    "ingot_tensor_encode": "tensor",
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
    for function, parameter in UNRECORDED.items():
        declared, wanted = f".//function-decl[@mangled-name='{function}']", f"parameter[@name='{parameter}']"
        for declaration in current.findall(declared) if record.find(f"{declared}/{wanted}") is None else []:
            for found in declaration.findall(wanted):
                declaration.remove(found)
    print(ElementTree.tostring(current, encoding="unicode"))


if __name__ == "__main__":
    main()
