"""Makes docs/demo.svg from what `steppin demo` really prints in a terminal."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from io import StringIO
from pathlib import Path

from rich.console import CONSOLE_SVG_FORMAT, Console
from rich.text import Text

WIDTH = 84

reading, writing = pty.openpty()
environment = os.environ | {"COLUMNS": str(WIDTH), "TERM": "xterm-256color"}
output = b""
with subprocess.Popen(
    [sys.executable, "-m", "steppin", "demo"], stdout=writing, env=environment
) as demo:
    os.close(writing)
    with suppress(OSError):  # How a terminal says that it has ended.
        while more := os.read(reading, 4096):
            output += more
if demo.returncode:
    sys.exit(demo.returncode)

# The scenes, without the start and the end. The second `status` is cut to its verdict.
text = output.decode().replace("\r\n", "\n")
paragraphs = text.split("\n\n")[1:-1]
aborted = next(number for number, each in enumerate(paragraphs) if "(Aborted)" in each)
paragraphs[aborted : aborted + 2] = [paragraphs[aborted].partition("\n  target")[0]]

console = Console(record=True, width=WIDTH, file=StringIO())
console.print(Text.from_ansi("\n\n".join(paragraphs)))
# The picture must load nothing from elsewhere.
template = re.sub(r"@font-face \{\{.*?\}\}", "", CONSOLE_SVG_FORMAT, flags=re.DOTALL)
path = Path(__file__).parents[1] / "docs/demo.svg"
console.save_svg(str(path), title="steppin demo", code_format=template, unique_id="demo")
