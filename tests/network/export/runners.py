"""Run each exported format as its users would.

A runner returns the predictions from row `max_lag` on and, for a dynamic model, the free run.
"""

import json
import re
import subprocess

import numpy as np

from neuroevo.common.text import latex_text
from neuroevo.network.export import export

FUNCTIONS = {"clip": np.clip, "exp": np.exp, "log": np.log, "sin": np.sin, "tanh": np.tanh}


def by_rows(model, inputs, outputs, row):
    """`row(signals, k)` gives the outputs of one row."""
    signals, rows = np.hstack([inputs, outputs]), range(model.max_lag, len(inputs))
    predicted = [row(signals, k) for k in rows]
    for k in rows:
        signals[k, inputs.shape[1] :] = row(signals, k)
    return np.array(predicted), signals[model.max_lag :, inputs.shape[1] :]


def evaluate(model, inputs, outputs, text):
    """Run equations in which the signals have been renamed s0, s1 and so on."""
    program = compile(text, "equations", "exec")
    own = [f"s{at}" for at in range(inputs.shape[1], inputs.shape[1] + outputs.shape[1])]

    def row(signals, k):
        columns = signals.T.copy() if model.dynamic else signals[k]
        scope = FUNCTIONS | {"k": k} | {f"s{at}": column for at, column in enumerate(columns)}
        with np.errstate(over="ignore"):
            exec(program, scope)
        return [scope[name][k] if model.dynamic else scope[name] for name in own]

    return by_rows(model, inputs, outputs, row)


def equation(model, inputs, outputs, folder):
    names = model.input_names + model.output_names

    def renamed(found):
        word = found[0]
        if word.startswith('"'):
            return f"s{names.index(json.loads(word))}"
        own = word in names and not re.fullmatch(r"h\d+|k", word)
        return f"s{names.index(word)}" if own else word

    text = export(model, "equation").decode().replace("\n    ", " ")
    return evaluate(model, inputs, outputs, re.sub(r'"(\\.|[^"\\])*"|\b[^\W\d]\w*', renamed, text))


def latex(model, inputs, outputs, folder):
    text = export(model, "latex").decode().split("{align*}")[1].removesuffix("\\end")
    for at, name in enumerate(model.input_names + model.output_names):
        text = text.replace(rf"\text{{{latex_text(name)}}}", f"s{at}")
    for pattern, plain in (
        (r" \\\\\n  &\\quad", ""),
        (r" \\\\\n", "\n"),
        (r" \\times 10\^\{(-?\d+)\}", r"e\1"),
        (r"\\cdot", "*"),
        (r"_\{(\d+)\}", r"\1"),
        (r"\\mathrm\{clip\}", "clip"),
        (r"\((k(-\d+)?)\)", r"[\1]"),
        (r"\^", "**"),
        (r"[\\&]", ""),
    ):
        text = re.sub(pattern, plain, text)
    return evaluate(model, inputs, outputs, text)


def python(model, inputs, outputs, folder):
    module = {}
    exec(export(model, "python"), module)
    assert module["INPUTS"] + module["OUTPUTS"] == [*model.input_names, *model.output_names]
    if not model.dynamic:
        return module["predict"](inputs).reshape(outputs.shape), None
    assert module["SAMPLE_TIME"] == model.sample_time
    predicted = module["predict"](inputs, outputs).reshape(outputs.shape)
    run = module["simulate"](inputs, outputs[: model.max_lag])
    return predicted[model.max_lag :], run[model.max_lag :]


def onnx(model, inputs, outputs, folder):
    import onnx
    import onnxruntime

    content = export(model, "onnx")
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["inputs"]) == list(model.input_names)
    assert json.loads(metadata["sample_time"]) == model.sample_time
    if not model.dynamic:
        (only,) = session.get_inputs()
        return session.run(None, {only.name: inputs})[0], None
    signals, lag = np.hstack([inputs, outputs]), model.max_lag
    windows = np.array([signals[k - lag : k] for k in range(lag, len(signals))])
    predicted = session.run(["outputs"], {"inputs": inputs[lag:], "past": windows})[0]
    run, past = [], windows[:1]
    for row in inputs[lag:]:
        now, past = session.run(None, {"inputs": row[None], "past": past})
        run.append(now[0])
    return predicted, np.array(run)


C_DRIVER = """
#include <stdio.h>
#define PLANT_DECLARE_ONLY
#include "plant.c"
static double rows[][PLANT_INPUTS + PLANT_OUTPUTS] = {%s};
static void show(const double *y) { for (int i = 0; i < PLANT_OUTPUTS; i++) printf("%%a ", y[i]); }
int main(void) {
    double y[PLANT_OUTPUTS];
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


def c(model, inputs, outputs, folder):
    rows = ["{" + ", ".join(map(repr, row)) + "}" for row in np.hstack([inputs, outputs]).tolist()]
    (folder / "plant.c").write_bytes(export(model, "c", "plant"))
    (folder / "main.c").write_text(C_DRIVER % ", ".join(rows))
    strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"]
    subprocess.run(["gcc", *strict, "main.c", "plant.c", "-lm"], cwd=folder, check=True)
    printed = subprocess.check_output([folder / "a.out"], text=True).split()
    values = np.reshape([float.fromhex(word) for word in printed], (-1, 2, outputs.shape[1]))
    return values[:, 0], values[:, 1]


def matlab(model, inputs, outputs, folder):
    (folder / "plant.m").write_bytes(export(model, "matlab", "plant"))
    np.savetxt(folder / "data.txt", np.hstack([inputs, outputs]))
    both = f"plant(u, y, 'predict'), plant(u, y(1:{model.max_lag}, :))"
    script = (
        f"d = load('data.txt'); u = d(:, 1:{inputs.shape[1]}); y = d(:, {inputs.shape[1]} + 1:end);"
        f"fprintf('%.17g ', [{both if model.dynamic else 'plant(u), plant(u)'}]');"
    )
    # The warning shows syntax that MATLAB lacks. It is turned on for our file alone.
    parse = "warning('error', 'Octave:language-extension'); nargin('plant'); "
    parse += "warning('off', 'Octave:language-extension');"
    command = ["octave", "--no-gui", "--norc", "--no-history", "--eval", parse + script]
    printed = subprocess.check_output(command, cwd=folder, text=True).split()
    values = np.array(printed, dtype=float).reshape(-1, 2, outputs.shape[1])[model.max_lag :]
    return values[:, 0], values[:, 1]
