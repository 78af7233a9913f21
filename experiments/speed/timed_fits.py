"""Time default fits with whichever neuroevo this interpreter has. Pickles go in and come out."""

import pickle
import resource
import sys
import time

from neuroevo import NarxRegressor


def main() -> None:
    cases, warmup, threads = pickle.load(sys.stdin.buffer)
    regressor, found = NarxRegressor(random_state=0, threads=threads), []
    regressor.fit(*(signal[:150] for signal in cases[0][0]))  # loads the kernels
    for train, (u, y) in cases:
        started = time.perf_counter()
        regressor.fit(*train)
        seconds = time.perf_counter() - started
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        found.append((seconds, regressor.simulate(u, y[:warmup]), megabytes))
    sys.stdout.buffer.write(pickle.dumps(found))


if __name__ == "__main__":
    main()
