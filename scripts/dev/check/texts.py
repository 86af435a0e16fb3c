"""English texts from Debian's packages, for calibrating and scoring language models."""

import gzip
import re
import subprocess
from pathlib import Path

# One is for calibration, and the other for scores alone. Each has a package, a file, and the line
# from which it is used: a table of contents is too easy to predict.
JARGON = ("jargon-text", "usr/share/doc/jargon-text/jargon.txt.gz", "")
HISTORY = ("debian-history", "usr/share/doc/debian-history/docs/project-history.en.txt.gz", "Chapter 1.")


def fetch(text: tuple[str, str, str], folder: Path) -> Path:
    """The text with its wrapped lines joined, a paragraph a line. It is kept in the folder."""
    package, member, start = text
    path = folder / f"{package}.txt"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "-x", next(folder.glob(f"{package}_*.deb")), folder], check=True)
        paragraphs = re.split(r"\n\s*\n", gzip.decompress((folder / member).read_bytes()).decode())
        joined = "\n".join(" ".join(paragraph.split()) for paragraph in paragraphs)
        path.write_text(joined[joined.index(start) :], encoding="utf-8")
    return path
