"""English texts from Debian's packages, for calibrating and scoring language models."""

import gzip
import re
import subprocess
from pathlib import Path

# One is for calibration, and the other for scores alone.
JARGON = ("jargon-text", "usr/share/doc/jargon-text/jargon.txt.gz")
HISTORY = ("debian-history", "usr/share/doc/debian-history/docs/project-history.en.txt.gz")


def fetch(text: tuple[str, str], folder: Path) -> Path:
    """The text with its wrapped lines joined, a paragraph a line. It is kept in the folder."""
    package, member = text
    path = folder / f"{package}.txt"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", package], cwd=folder, check=True)
        subprocess.run(["dpkg-deb", "-x", next(folder.glob(f"{package}_*.deb")), folder], check=True)
        paragraphs = re.split(r"\n\s*\n", gzip.decompress((folder / member).read_bytes()).decode())
        path.write_text("\n".join(" ".join(paragraph.split()) for paragraph in paragraphs), encoding="utf-8")
    return path
