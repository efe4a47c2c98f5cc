#!/usr/bin/env python3
"""Turns a text file into a C string: embed.py INPUT OUTPUT NAME"""

import sys
from pathlib import Path


def main(source: Path, output: Path, name: str) -> None:
    # As numbers, because C promises no string literal of this length.
    rows = (",".join(f"'\\{byte:o}'" for byte in line) for line in source.open("rb"))
    body = ",\n".join(rows)
    output.write_text(f"extern const char {name}[];\nconst char {name}[] = {{\n{body}, 0}};\n")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
