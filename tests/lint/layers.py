"""layers.py ROOT: names each include that runs against the order of layers.txt.

That order has no circle, so neither have the folders that keep to it."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePath

PARTS = ("agent", "collapse", "preload")
INCLUDE = re.compile(r' *# *include *["<]((?:\.\.|tests|%s)/[^">]*)' % "|".join(PARTS))
Order = dict[PurePath, int]


def read_orders(text: str) -> list[Order]:
    paragraphs = re.sub(r"(?m)^#.*\n", "", text).split("\n\n")
    return [{PurePath(name): depth for depth, line in enumerate(paragraph.splitlines())
             for name in line.split()} for paragraph in paragraphs]


def layer_of(file: PurePath, order: Order) -> PurePath | None:
    return next((folder for folder in file.parents if folder in order), None)


def may_include(file: PurePath, header: PurePath, orders: list[Order]) -> bool:
    if ".." in header.parts:
        return False
    pairs = [(order, upper, lower) for order in orders
             if (upper := layer_of(file, order)) and (lower := layer_of(header, order))]
    if any(order[upper] < order[lower] for order, upper, lower in pairs):
        return True
    return header.parent in file.parents and all(upper == lower for _, upper, lower in pairs)


def complaints(root: Path, orders: list[Order]) -> Iterator[str]:
    for path in sorted(path for part in PARTS for path in (root / part).rglob("*.[ch]")):
        file = path.relative_to(root)
        for number, line in enumerate(path.read_text().splitlines(), 1):
            found = INCLUDE.match(line)
            if found and not may_include(file, PurePath(found[1]), orders):
                yield f"{file}:{number}: {found[1]} is not below {file.parent} in layers.txt"


if __name__ == "__main__":
    ORDERS = read_orders(Path(__file__).with_name("layers.txt").read_text())
    sys.exit("\n".join(complaints(Path(sys.argv[1]), ORDERS)) or 0)
