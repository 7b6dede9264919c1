"""Reports types that two files define under one name, whose inline code the linker would mix up."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

OPENING = re.compile(r"namespace (?:\[\[.*\]\] )?([\w:]*) ?\{$")
DEFINITION = re.compile(r"(?:struct|class|enum class) (\w+)(?: final)?(?: : .*)? \{")


def types_defined_in(source: str) -> Iterator[str]:
    namespaces: list[str] = []
    for line in source.splitlines():
        if opening := OPENING.match(line):
            namespaces.append(opening[1])
        elif line.startswith("}  // namespace"):
            namespaces.pop()
        elif (definition := DEFINITION.match(line)) and namespaces and all(namespaces):
            yield "::".join([*namespaces, definition[1]])


def main() -> int:
    files: dict[str, set[str]] = defaultdict(set)
    for file in sys.argv[1:]:
        for name in types_defined_in(Path(file).read_text()):
            files[name].add(file)
    clashes = {name: found for name, found in files.items() if len(found) > 1}
    for name, found in clashes.items():
        print(name, "is defined in", " and ".join(sorted(found)))
    return 1 if clashes else 0


if __name__ == "__main__":
    sys.exit(main())
