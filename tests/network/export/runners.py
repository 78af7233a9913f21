"""Run each exported format as its users would.

A runner returns the predictions from row `max_lag` on and, for a dynamic model, the free run.
"""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from scipy.io import savemat

from neuroevo.common.text import latex_text
from neuroevo.network.export import export

FUNCTIONS = {name: getattr(np, name) for name in ("clip", "exp", "log", "sin", "sqrt", "tanh")}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def given(model, inputs):
    """The inputs as their user has them: each category's indicators as one column of labels."""
    columns = dict(enumerate(inputs.T.tolist()))
    for _, labels, first in model.categories:
        flags = np.array([columns.pop(first + i) for i in range(len(labels))])
        columns[first] = [labels[number] for number in flags.argmax(axis=0)]
    table = np.array([columns[at] for at in sorted(columns)], dtype=object).T
    return table if model.categories else inputs


def names_of(model):
    names = dict(enumerate(model.input_names))
    for name, labels, first in model.categories:
        names = {at: old for at, old in names.items() if not first <= at < first + len(labels)}
        names[first] = name
    return [*(names[at] for at in sorted(names)), *model.output_names]


def evaluate(model, inputs, outputs, text):
    """Run equations in which the columns have been renamed c0, c1 and so on."""
    program, inputs = compile(text, "equations", "exec"), given(model, inputs)
    own = [f"c{at}" for at in range(inputs.shape[1], inputs.shape[1] + outputs.shape[1])]

    def run(n_measured):
        scope = FUNCTIONS | {
            f"c{at}": each for at, each in enumerate([*inputs.T, *outputs.T.copy()])
        }
        # An innovation from before the first row is read from the far end, which stays zero.
        scope |= {f"{x}{n}": np.zeros(2 * len(inputs)) for x in "es" for n in range(1, 10)}
        found = np.full(outputs.shape, np.nan)
        for k in range(model.longest_lag, len(inputs)):
            now = scope | {"k": k}
            if not model.dynamic:
                now |= {f"c{at}": value for at, value in enumerate(inputs[k])}
            with np.errstate(over="ignore"):
                exec(program, now)
            found[k] = [now[name][k] if model.dynamic else now[name] for name in own]
            for i, name in enumerate(own if k < n_measured else []):
                scope[name][k], scope[f"e{i + 1}"][k] = outputs[k, i], outputs[k, i] - found[k, i]
        return found[model.max_lag :]

    return run(len(inputs)), run(model.max_lag)


def equation(model, inputs, outputs, folder):
    names = names_of(model)

    def renamed(found):
        word = found[0]
        if word.startswith('"'):
            return f"c{names.index(json.loads(word))}" if json.loads(word) in names else word
        own = word in names and not re.fullmatch(r"[hes]\d+|k", word)
        return f"c{names.index(word)}" if own else word

    text = export(model, "equation").decode().replace("\n    ", " ")
    return evaluate(model, inputs, outputs, re.sub(r'"(\\.|[^"\\])*"|\b[^\W\d]\w*', renamed, text))


def latex(model, inputs, outputs, folder):
    text = export(model, "latex").decode().split("{align*}")[1].removesuffix("\\end")
    for at, name in enumerate(names_of(model)):
        text = text.replace(rf"\text{{{latex_text(name)}}}", f"c{at}")
    labels = [label for each in model.categories for label in each.labels]
    for at, label in enumerate(labels):
        text = text.replace(rf" = \text{{{latex_text(label)}}}]", f" == LABELS[{at}]][0]")
    for pattern, plain in (
        (r" \\\\\n  &\\quad", ""),
        (r" \\\\\n", "\n"),
        (r" \\times 10\^\{(-?\d+)\}", r"e\1"),
        (r"\\cdot", "*"),
        (r"_\{(\d+)\}", r"\1"),
        (r"\\mathrm\{clip\}", "clip"),
        (r"\\sqrt\{(.*?)\}", r"sqrt(\1)"),
        (r"\((k([-+]\d+)?)\)", r"[\1]"),
        (r"\^", "**"),
        (r"[\\&]", ""),
    ):
        text = re.sub(pattern, plain, text)
    return evaluate(model, inputs, outputs, f"LABELS = {labels!r}\n{text}")


def python(model, inputs, outputs, folder):
    module = {}
    exec(export(model, "python"), module)
    assert module["INPUTS"] + module["OUTPUTS"] == names_of(model)
    inputs = given(model, inputs)
    if not model.dynamic:
        return module["predict"](inputs).reshape(outputs.shape), None
    assert module["SAMPLE_TIME"] == model.sample_time
    predicted = module["predict"](inputs, outputs).reshape(outputs.shape)
    run = module["simulate"](inputs, outputs[: model.max_lag])
    return predicted[model.max_lag :], run[model.max_lag :]


def onnx(model, inputs, outputs, folder, precision="float64"):
    import onnx
    import onnxruntime

    content = export(model, "onnx", precision=precision)
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["sample_time"]) == model.sample_time
    table, names = given(model, inputs), names_of(model)
    feed = {"inputs": table[:, [names.index(n) for n in json.loads(metadata["inputs"])]]}
    feed["inputs"] = feed["inputs"].astype(precision)
    if model.categories:
        feed["labels"] = table[:, [names.index(n) for n in json.loads(metadata["labels"])]]
    if not model.dynamic:
        return session.run(None, feed)[0], None
    signals, lag = np.hstack([inputs, outputs]).astype(precision), model.longest_lag

    def run(n_measured):
        memory, found = {"past": signals[None, :lag]}, []
        if model.is_observer:
            memory["hidden"] = np.zeros((1, session.get_inputs()[-2].shape[1]), precision)
        for k in range(lag, len(inputs)):
            now = {name: values[k : k + 1] for name, values in feed.items()}
            if model.is_observer:
                now["measured"] = np.where(k < n_measured, outputs[None, k], np.nan).astype(
                    precision
                )
            elif k < n_measured:
                memory["past"] = signals[None, k - lag : k]
            own, *rest = session.run(None, now | memory)
            memory = dict(zip(memory, rest, strict=True))
            found.append(own[0])
        return np.array(found)[model.max_lag - lag :]

    return run(len(inputs)), run(model.max_lag)


C_DRIVER = """
#include <stdio.h>
#define PLANT_DECLARE_ONLY
#include "plant.c"
static REAL rows[][PLANT_INPUTS + PLANT_OUTPUTS] = {%s};
static void show(const REAL *y) { for (int i = 0; i < PLANT_OUTPUTS; i++) printf("%%a ", y[i]); }
int main(void) {
    REAL y[PLANT_OUTPUTS];
#ifdef PLANT_MAX_LAG
    plant_state fed, free;
    plant_reset(&fed);
    plant_reset(&free);
    if (PLANT_SAMPLE_TIME != 0.25) return 1;
#endif
    for (int k = 0; k < (int)(sizeof rows / sizeof rows[0]); k++) {
#ifdef PLANT_MAX_LAG
        if (k < PLANT_MAX_LAG) plant_observe(&free, rows[k], rows[k] + PLANT_INPUTS);
        else {
            plant_predict(&fed, rows[k], y); show(y);
            plant_step(&free, rows[k], y); show(y);
        }
        plant_observe(&fed, rows[k], rows[k] + PLANT_INPUTS);
#else
        plant_predict(rows[k], y); show(y); show(y);
#endif
    }
    return 0;
}
"""


def c(model, inputs, outputs, folder, precision="float64"):
    source = export(model, "c", "plant", precision=precision)
    constants = re.findall(r'(\w+) = \d+,? // (".*")', source.decode())
    words = {json.loads(label): constant for constant, label in constants}
    table = np.hstack([given(model, inputs), outputs]).tolist()
    rows = ["{" + ", ".join(words.get(cell, repr(cell)) for cell in row) + "}" for row in table]
    (folder / "plant.c").write_bytes(source)
    (folder / "main.c").write_text(C_DRIVER % ", ".join(rows))
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    strict.append(f"-DREAL={'double' if precision == 'float64' else 'float'}")
    subprocess.run(["gcc", *strict, "main.c", "plant.c", "-lm"], cwd=folder, check=True)
    printed = subprocess.check_output([folder / "a.out"], text=True).split()
    values = np.reshape([float.fromhex(word) for word in printed], (-1, 2, outputs.shape[1]))
    return values[:, 0], values[:, 1]


def on_cortex_m4f(folder, name):
    """The symbols of a whole program that calls NAME.c, and the bytes of that file's own code."""
    (folder / "firmware.c").write_text(
        f'#define {name.upper()}_DECLARE_ONLY\n#include "{name}.c"\n'
        f"float u[9], y[9]; {name}_state s;\n"
        f"void _start(void) {{ {name}_reset(&s); {name}_reset_to(&s, u, y);"
        f"{name}_observe(&s, u, y); {name}_predict(&s, u, y); {name}_step(&s, u, y); }}\n"
    )

    def tool(command):
        return subprocess.check_output(f"arm-none-eabi-{command}".split(), cwd=folder, text=True)

    gcc = "gcc -mcpu=cortex-m4 -mthumb -mfpu=fpv4-sp-d16 -mfloat-abi=hard -Os"
    tool(f"{gcc} -std=c99 -Wall -Wextra -Wdouble-promotion -Wconversion -Werror -c {name}.c")
    tool(f"{gcc} -nostartfiles --specs=nano.specs -Wl,--gc-sections firmware.c {name}.o -lm")
    symbols = [line.split()[-1] for line in tool("nm a.out").splitlines()]
    return symbols, int(tool(f"size {name}.o").splitlines()[1].split()[3])


def matlab(model, inputs, outputs, folder):
    (folder / "plant.m").write_bytes(export(model, "matlab", "plant"))
    cells = np.hstack([given(model, inputs), outputs]).astype(object)
    savemat(folder / "data.mat", {"d": cells if model.categories else cells.astype(float)})
    both = f"plant(u, y, 'predict'), plant(u, y(1:{model.max_lag}, :))"
    width = cells.shape[1] - outputs.shape[1]
    script = (
        f"load('data.mat'); u = d(:, 1:{width}); y = d(:, {width} + 1:end);"
        "if iscell(y) y = cell2mat(y); end;"
        f"fprintf('%.17g ', [{both if model.dynamic else 'plant(u), plant(u)'}]');"
    )
    # The warning shows syntax that MATLAB lacks. It is turned on for our file alone.
    parse = "warning('error', 'Octave:language-extension'); nargin('plant'); "
    parse += "warning('off', 'Octave:language-extension');"
    command = ["octave", "--no-gui", "--norc", "--no-history", "--eval", parse + script]
    printed = subprocess.check_output(command, cwd=folder, text=True).split()
    values = np.array(printed, dtype=float).reshape(-1, 2, outputs.shape[1])[model.max_lag :]
    return values[:, 0], values[:, 1]
