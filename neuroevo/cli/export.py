"""`neuroevo export`: write a model as equations, source code or ONNX."""

import sys
from pathlib import Path

from neuroevo.cli.model_argument import add_model_argument, model_path
from neuroevo.cli.parser import Parser
from neuroevo.common.errors import require
from neuroevo.common.files import refuse_overwriting, write_atomically
from neuroevo.network.export import FORMATS, export
from neuroevo.network.model import load

_BY_SUFFIX = {
    ".txt": "equation",
    ".tex": "latex",
    ".py": "python",
    ".m": "matlab",
    ".c": "c",
    ".h": "c",
    ".onnx": "onnx",
}


def main(arguments: list[str]) -> int:
    """Run the subcommand."""
    parser = Parser(
        "neuroevo export", description="Write a model in a form that needs no neuroevo."
    )
    add_model_argument(parser)
    add = parser.add_argument
    add("--format", choices=FORMATS, help="default: by OUT's suffix, or equation without OUT")
    add("-o", "--out", "--output", type=Path, metavar="OUT", help="C and MATLAB take its name")
    add("--digits", type=int, metavar="N", help="round equation or latex, for reading only")
    given = parser.parse_args(arguments)
    out: Path | None = given.out
    form = given.format or (_BY_SUFFIX.get(out.suffix, "") if out else "equation")
    require(form, f"The suffix of {out} names no format. Give --format: {', '.join(FORMATS)}.")
    require(out or form != "onnx", "ONNX is a binary format. Give -o model.onnx.")
    source = model_path(given.model)
    content = export(load(source), form, out.stem if out else "model", given.digits)
    if out:
        refuse_overwriting(out, [source])
        write_atomically(out, content)
    else:
        sys.stdout.buffer.write(content)
    return 0
