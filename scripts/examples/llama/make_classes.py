"""Prints unicode.lua, the character classes of byte-level tokenizers, from Python's Unicode database."""

import itertools
import textwrap
import unicodedata
from collections.abc import Iterable


def ranges(category: str) -> Iterable[str]:
    def belongs(code: int) -> bool:
        return unicodedata.category(chr(code))[0] == category

    for inside, run in itertools.groupby(range(0x80, 0x110000), belongs):
        if inside:
            first, *rest = run
            yield f"{first:x}-{rest[-1]:x}" if rest else f"{first:x}"


def main() -> None:
    print(f"-- Written by make_classes.py from the Unicode Character Database {unicodedata.unidata_version}.")
    print("-- Code points are hexadecimal, and start above ASCII.\nreturn {")
    for name, items in {
        "letters": ranges("L"),
        "numbers": ranges("N"),
        "spaces": ["85", *ranges("Z")],
    }.items():
        print(f"  {name} = [[\n{textwrap.fill(' '.join(items), 107, break_on_hyphens=False)}]],")
    print("}")


if __name__ == "__main__":
    main()
