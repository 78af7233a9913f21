"""Tables I to V and Figure 5 of Ismail and Jeng's self-evolving networks, and the ablations."""

import resource
import sys

import numpy as np
from matplotlib.figure import Figure

from experiments.papers import runs
from experiments.papers.ablations import print_ablations
from neuroevo import Record
from neuroevo.analysis.figures import style
from neuroevo.analysis.scoring import compare
from neuroevo.tasks import benchmarks

EVOLVED, EQUATION_9 = "self_evolving", "linear_product"
# Each problem's tables, and for each network the paper's parameters, training and test N-RMSE.
PAPER = {
    "wavelet": (
        "Table I",
        {
            EVOLVED: (14, 0.00109, 0.00112),
            "wavelet_14": (84, 0.013, 0.03324),
            "sinusoid_12": (60, 0.08933, 0.17657),
            "sinusoid_14": (70, 0.09038, 0.22144),
            "sigmoid_5": (25, 0.07284, 0.08725),
            "sigmoid_14": (70, 0.11123, 0.14088),
            "all_functions_3": (52, 0.08933, 0.06149),
        },
    ),
    "narendra_li": (
        "Table II",
        {
            EVOLVED: (24, 0.08462, 0.03383),
            "wavelet_6": (54, 0.07563, 0.02645),
            "sinusoid_6": (48, 0.08119, 0.03319),
            "sigmoid_7": (56, 0.08001, 0.03133),
            "all_functions_4": (107, 0.07692, 0.03322),
        },
    ),
    "slope": (
        "Tables IV and V",
        {
            EVOLVED: (26, 0.01775, 0.01866),
            EQUATION_9: (9, 0.02349, 0.0257),
            "wavelet_5": (40, 0.03315, 0.10842),
            "sinusoid_7": (49, 0.07921, 0.97808),
            "sigmoid_7": (49, 0.04359, 0.11247),
            "all_functions_3": (72, 0.01432, 0.03694),
        },
    ),
}
# Highest, lowest, mean and standard deviation.
TABLE_III = {
    "phi": (60, 0, 28.2857, 24.1377),
    "c": (200, 0, 53.011, 63.8241),
    "height": (40, 5, 12.3517, 8.3143),
    "cot_beta": (2.4, 1, 1.1613, 0.3017),
    "water": (25, 0, 2.2813, 4.5598),
    "safety_factor": (15.595, 0.102, 3.0923, 3.2773),
}
# Each local search, and the recipe that runs it alone.
LOCAL_SEARCHES = {"backprop": "bp", "levenberg_marquardt": "lm"}
# A fixed network is the best of this many starts by training error, lest one bad start decide.
STARTS = 5


def train(dataset, network, local_search, seeds):
    shape = {} if network == EVOLVED else {"network": runs.config_file("network", network)}
    if network in (EVOLVED, EQUATION_9):
        return runs.trials(
            dataset, EVOLVED, [shape, {"local_search": {"use": local_search}}], seeds
        )
    starts = {"algorithm": {"population": STARTS}}
    return runs.trials(dataset, LOCAL_SEARCHES[local_search], [shape, starts], seeds)


def print_table(name, dataset, seeds):
    """Print one problem's table, and return its runs by network and local search."""
    title, networks = PAPER[name]
    columns = ("Nodes", "Parameters", "Training N-RMSE", "Test N-RMSE", "Evaluations", "CPU s")
    runs.print_header(f"{title}: `{name}`", "Network", "Trained by", *columns)
    found = {}
    for network, paper in networks.items():
        runs.print_row(f"`{network}`", "the paper", "", *paper, "", "")
        for local_search, short in LOCAL_SEARCHES.items():
            done = found[network, local_search] = train(dataset, network, local_search, seeds)
            sizes = runs.spread if network in (EVOLVED, EQUATION_9) else runs.median
            runs.print_row(
                "",
                short.upper(),
                runs.median(done, "n_nodes"),
                sizes(done, "n_parameters"),
                runs.median(done, "train_nrmse"),
                runs.spread(done, "test_nrmse"),
                runs.median(done, "evaluations"),
                f"{np.median(runs.values(done, 'cpu_seconds')):.1f}",
            )
    return found


def print_slope_statistics():
    table = benchmarks.slope_table()
    columns = ("Highest", "Lowest", "Mean", "Standard deviation")
    runs.print_header("Table III: ours, and the paper's in brackets", "Quantity", *columns)
    for name, paper in TABLE_III.items():
        ours = (figure(table[name]) for figure in (np.max, np.min, np.mean, np.std))
        runs.print_row(
            f"`{name}`", *(f"{a:.3g} ({b:.3g})" for a, b in zip(ours, paper, strict=True))
        )


def nrmse(model, records, dataset):
    (rows,) = compare(model, records, model.max_lag)
    return np.sqrt(np.mean((rows.predicted - rows.measured) ** 2)) / np.ptp(
        dataset.train[0].outputs
    )


def print_fresh_input(dataset, found):
    """The paper's test is its training signal without the noise, so try another input too."""
    u = np.random.default_rng(1).uniform(-2, 2, 400)
    fresh = Record(u[:, None], benchmarks.narendra_li_response(u)[:, None])
    runs.print_header("`narendra_li` on a fresh random input", "Network", "BP", "LM")
    for done in found.values():
        for trial in done:
            trial.result["fresh"] = nrmse(trial.model, [fresh], dataset)
    for network in PAPER["narendra_li"][1]:
        cells = (runs.spread(found[network, each], "fresh") for each in LOCAL_SEARCHES)
        runs.print_row(f"`{network}`", *cells)
    outputs = dataset.train[0].outputs
    constant = np.sqrt(np.mean((fresh.outputs - outputs.mean()) ** 2)) / np.ptp(outputs)
    print(f"\nPredicting the training mean scores {constant:.3g}.")


def scattergrams(dataset, found):
    """Figure 5: the median run of each local search."""
    figure = Figure((8, 4), layout="constrained")
    parts = {"training": dataset.train, "test": dataset.test}
    for axes, (part, records) in zip(figure.subplots(1, 2), parts.items(), strict=True):
        axes.axline((0, 0), slope=1, color=style.GREY, linewidth=0.8)
        for local_search, marker in zip(LOCAL_SEARCHES, "+x", strict=True):
            model = runs.median_trial(found[EVOLVED, local_search], "test_nrmse").model
            (rows,) = compare(model, records, 0)
            r2 = 1 - np.mean((rows.predicted - rows.measured) ** 2) / rows.measured.var()
            label = f"{local_search}, R² = {r2:.4f}"
            axes.plot(rows.measured, rows.predicted, marker, markersize=4, label=label)
        axes.set(title=f"{part} rows", xlabel="factor of safety", ylabel="predicted")
        axes.legend(loc="upper left")
    return figure


def error_against_size(found_by_problem):
    """Every evolved model and the median of each fixed network, beside the paper's."""
    figure = Figure((11, 4), layout="constrained")
    for axes, (name, found) in zip(figure.subplots(1, 3), found_by_problem.items(), strict=True):
        points = {}
        for (network, local_search), done in found.items():
            ours = np.transpose([runs.values(done, key) for key in ("n_parameters", "test_nrmse")])
            evolved = network in (EVOLVED, EQUATION_9)
            ours = ours if evolved else [np.median(ours, axis=0)]
            points.setdefault((local_search, evolved), []).extend(ours)
            points.setdefault(("the paper", evolved), []).append(PAPER[name][1][network][::2])
        colours = dict(
            zip([*LOCAL_SEARCHES, "the paper"], (style.BLUE, style.RED, "k"), strict=True)
        )
        for (source, evolved), pairs in sorted(points.items()):
            label = f"{source}, {'evolved' if evolved else 'fixed'}"
            look = {"color": colours[source], "fillstyle": "full" if evolved else "none"}
            axes.plot(*np.transpose(pairs), "o" if evolved else "s", ms=4, label=label, **look)
        axes.set(title=name, xlabel="parameters", ylabel="test N-RMSE")
        style.choose_scale(axes, "y")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def reproduce(datasets, seeds, folder):
    found = {name: print_table(name, dataset, seeds) for name, dataset in datasets.items()}
    print_slope_statistics()
    print_fresh_input(datasets["narendra_li"], found["narendra_li"])
    longest = max(
        runs.values(done, "cpu_seconds").max() for each in found.values() for done in each.values()
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss  # kB, but bytes on macOS
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"\nThe longest run took {longest:.1f} CPU seconds. Memory peaked at {megabytes:.0f} MB.")
    with style.applied():
        runs.save(scattergrams(datasets["slope"], found["slope"]), folder, "evolving_slope.png")
        runs.save(error_against_size(found), folder, "evolving_sizes.png")


def main(words=None):
    parser = runs.arguments(__doc__, seeds=10)
    parser.add_argument("--only", choices=["tables", "ablations"])
    options = parser.parse_args(words)
    datasets = {
        "wavelet": benchmarks.Wavelet().load(),
        "narendra_li": benchmarks.NarendraLi().load(),
        "slope": benchmarks.SlopeStability().load(),
    }
    if options.only != "ablations":
        reproduce(datasets, options.seeds, options.out)
    if options.only != "tables":
        for local_search in LOCAL_SEARCHES:
            print_ablations(datasets, local_search, options.seeds)


if __name__ == "__main__":
    main()
