"""`neuroevo export`: write a model as equations, source code, ONNX or an FMU."""

import sys
import warnings
from pathlib import Path

from neuroevo.cli.model_argument import add_model_argument, model_path
from neuroevo.cli.parser import Parser
from neuroevo.common.errors import require
from neuroevo.common.files import refuse_overwriting
from neuroevo.network.export import FORMATS, PRECISIONS, differences, export, write
from neuroevo.network.model import load
from neuroevo.tracking.messages import say, warn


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
    add("--precision", choices=PRECISIONS, default="float64", help="of c, onnx and fmu")
    given = parser.parse_args(arguments)
    out, form = given.out, given.format
    require(out or form not in ("onnx", "fmu"), f"{form} is a binary format. Give -o model.{form}.")
    source = model_path(given.model)
    model = load(source)
    if out:
        refuse_overwriting(out, [source])
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            found = write(model, out, form, given.digits, given.precision).largest_difference
        for each in caught:
            warn(str(each.message))
    else:
        content = export(model, form or "equation", "model", given.digits, given.precision)
        sys.stdout.buffer.write(content)
        found = differences(model, given.precision)
    if found:
        spreads = model.scaling.scale[len(model.input_names) :]
        for (name, size), spread in zip(found.items(), spreads, strict=True):
            (say if out else warn)(
                f"In {given.precision}, the largest difference of {name} from the model was "
                f"{size:.2g} over the training range, where its standard deviation is {spread:.3g}."
            )
    return 0
