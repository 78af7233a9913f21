"""`neuroevo fit`: a run on your own file, with ordinary flags for names and paths."""

import argparse
from pathlib import Path

from neuroevo.cli.file_flags import add_file_flags, add_time_flags, file_settings
from neuroevo.cli.parser import Parser, add_config_flag, add_plugin_flag
from neuroevo.common.errors import require

_DYNAMIC_ONLY = ("time", "sample_time", "warmup", "max_lag")
_SETTINGS = (
    *("inputs", "outputs", "test", "test_inputs", "test_outputs", "train_rows", "test_rows"),
    *("group", "weights", *_DYNAMIC_ONLY),
)


def main(arguments: list[str]) -> int:
    """Fit a model to a file."""
    problem, overrides = parse(arguments)
    from neuroevo.cli.run import run_with_problem  # after parsing, so that --help is quick

    return run_with_problem(problem, overrides)


def parse(arguments: list[str]) -> tuple[dict[str, object], list[str]]:
    """The problem's settings, which never pass through Hydra's grammar, and the overrides."""
    flags = _parser().parse_intermixed_args(arguments)
    overrides = [word for word in flags.words if "=" in word and not Path(word).is_file()]
    files = [word for word in flags.words if word not in overrides]
    require(files, f"The file {flags.words[0]} does not exist. Check its path.")
    for word in files[1:]:
        require(
            Path(word).expanduser().exists(),
            f"The file {word} does not exist. Check its path; if it is a column, repeat the flag "
            "for each, as in --input a --input b.",
        )
    overrides += ["-m"] * flags.multirun + [f"--plugin={file}" for file in flags.plugin]
    overrides += [f"--config-dir={folder}" for folder in flags.config_dir]
    if flags.states is not None:
        overrides.append(f"network.states={flags.states}")
    given = {name: getattr(flags, name) for name in _SETTINGS if getattr(flags, name) is not None}
    require(
        not flags.dynamic or "inputs" in given,
        "A dynamic model must name its inputs. Give --input NAME for each, or --no-input.",
    )
    for name in (*_DYNAMIC_ONLY, "states"):
        require(
            flags.dynamic or getattr(flags, name) is None,
            f"--{name.replace('_', '-')} is for dynamic models. Add --dynamic.",
        )
    problem = {"use": "narx" if flags.dynamic else "regression", "train": files}
    return problem | given | file_settings(flags), overrides


def _parser() -> argparse.ArgumentParser:
    parser = Parser(
        prog="neuroevo fit",
        usage="%(prog)s FILE --output NAME [--input NAME] [--dynamic] [--test FILE] [OVERRIDE ...]",
        description="Fit a model to your own file. Give a column by its name or by its number "
        "from 0, and repeat a flag to give several.",
        epilog="Other settings are overrides, such as problem.holdout=0, problem.steps_ahead=10, "
        "problem.input_lags=[1,2], budget.seconds=30 or algorithm=debp.",
    )
    add = parser.add_argument
    add("words", nargs="+", metavar="FILE", help="training files, then overrides such as seed=1")

    def add_columns(flag: str, text: str, required: bool = False) -> None:
        name = f"{flag[2:].replace('-', '_')}s"
        add(flag, dest=name, action="append", metavar="NAME", required=required, help=text)

    add_columns("--output", "a column to predict", required=True)
    add_columns("--input", "a column to predict from (default for a table: the other numbers)")
    add("--no-input", dest="inputs", action="store_const", const=[], help="a series with no input")
    add("--dynamic", action="store_true", help="the rows are samples in time: fit a NARX model")
    add("--test", action="append", metavar="FILE", help="test data (default: hold out a fifth)")
    add_columns("--test-input", "the test's column for each input, if it is another")
    add_columns("--test-output", "the test's column for each output, if it is another")
    add("--train-rows", metavar="START:STOP", help="the data rows to train on, from 0")
    add("--test-rows", metavar="START:STOP", help="the data rows to test on, from 0")
    add("--group", metavar="NAME", help="a column that marks rows which belong together")
    add("--weights", metavar="NAME", help="a column that says how much each training row counts")
    add_time_flags(parser)
    add("--sample-time", type=float, metavar="STEP", help="for the exports, if no column gives it")
    add("--warmup", type=int, metavar="N", help="the measured outputs that start a free run")
    add("--max-lag", type=int, metavar="N", help="the longest lag to search")
    add("--states", type=int, metavar="N", help="hidden states; 0 is a model of lags only")
    add("-m", "--multirun", action="store_true", help="sweep, as in algorithm=de,pso")
    add_plugin_flag(parser)
    add_config_flag(parser)
    add_file_flags(parser)
    return parser
