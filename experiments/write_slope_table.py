"""Write neuroevo/tasks/slope.csv, the table behind `problem=slope`.

Ismail and Jeng's 455 slopes are not published. These are drawn with the ranges, means and
standard deviations of their Table III, and analysed by Bishop's simplified method with pyslope
1.4. That package brings Django with it, so give it an environment of its own:

    python -m venv slope-env && slope-env/bin/pip install pyslope
    slope-env/bin/python -m experiments.write_slope_table
"""

import csv
from pathlib import Path

import numpy as np
from pyslope import Material, Slope

TABLE = Path(__file__).parents[1] / "neuroevo" / "problems" / "slope.csv"
ROWS = 455
# The paper gives none. With one value, its five inputs determine the factor of safety.
UNIT_WEIGHT = 20.0
# Table III's lowest, highest, mean and standard deviation, and the decimals that we keep.
DRAWN = {
    "phi": (0, 60, 28.2857, 24.1377, 0),
    "c": (0, 200, 53.011, 63.8241, 0),
    "height": (5, 40, 12.3517, 8.3143, 1),
    "cot_beta": (1, 2.4, 1.1613, 0.3017, 2),
}
# This share of wet slopes, with water up to a uniform share of their height, has Table III's mean.
WET_SHARE, HIGHEST_WATER = 0.35, 25.0
# Height, cot beta, c, phi, unit weight, and the published factor of safety.
CHECKS = {
    "ACADS 1(a)": (10, 2, 3, 19.6, 20, 0.987),
    "Yamagami and Ueta": (5, 2, 9.8, 10, 17.64, 1.348),
    "Arai and Tagyo 1": (20, 1.5, 41.65, 15, 18.82, 1.409),
}


def safety_factor(
    height: float, cot_beta: float, c: float, phi: float, unit_weight: float, water: float = 0.0
) -> float:
    """The lowest factor of safety over trial circles. `water` is measured up from the toe."""
    slope = Slope(height=height, angle=None, length=height * cot_beta)
    slope.set_materials(Material(unit_weight, phi, c, depth_to_bottom=10 * height))
    if water:
        slope.set_water_table(height - water)
    slope.update_analysis_options(slices=50, iterations=2000, tolerance=0.001)
    # Rounding can put pyslope's last trial circle just outside its model, on which it fails.
    model_length = slope.get_top_coordinates()[0] + slope.get_bottom_coordinates()[0]
    slope.set_analysis_limits(right_x=model_length - 1e-6)
    slope.analyse_slope()
    return float(slope.get_min_FOS())


def draw_slope(rng: np.random.Generator) -> dict[str, float]:
    """Each quantity from the beta distribution that has its range and its two moments."""
    case = {}
    for name, (lowest, highest, mean, deviation, decimals) in DRAWN.items():
        span = highest - lowest
        centre = (mean - lowest) / span
        concentration = centre * (1 - centre) / (deviation / span) ** 2 - 1
        share = rng.beta(centre * concentration, (1 - centre) * concentration)
        case[name] = round(lowest + span * share, decimals)
    water = min(HIGHEST_WATER, rng.uniform(0.1, 1) * case["height"])
    case["water"] = round(water, 1) if rng.random() < WET_SHARE else 0.0
    return case if case["c"] or case["phi"] else draw_slope(rng)  # a soil needs some strength


def main() -> None:
    for name, (*slope, published) in CHECKS.items():
        found = safety_factor(*slope)
        print(f"{name}: {found:.3f}, published {published}")
        if abs(found / published - 1) > 0.02:
            raise SystemExit("pyslope does not reproduce this published slope.")
    rng = np.random.default_rng(0)
    cases = [draw_slope(rng) | {"unit_weight": UNIT_WEIGHT} for _ in range(ROWS)]
    factors = np.array([safety_factor(**case) for case in cases])
    # Every third slope in the order of safety is for testing, so the parts' statistics match.
    tested = factors.argsort(kind="stable").argsort() % 3 == 0
    with TABLE.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*cases[0], "safety_factor", "test"])
        for case, factor, test in zip(cases, factors, tested, strict=True):
            writer.writerow(
                [*(f"{value:g}" for value in case.values()), f"{factor:.4f}", int(test)]
            )


if __name__ == "__main__":
    main()
