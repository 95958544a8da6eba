"""Each generator's closure and CPU time in one window, on the background events of a file.

python -m tests.benchmarks.generators FILE [GENERATOR ...] [--windows 3400:3600:200] [--config FILE]
"""

import argparse
import time

import numpy as np
import torch

from curtains_hep import Request, TrainingData, load_config, read_events
from curtains_hep.models import registry
from curtains_hep.stats.closure import closure_auc


def measure(name, events, config, window):
    """The closure AUC, and the seconds to fit and to sample. Target masses are those of the data."""
    generator = registry.load("generator", name)(registry.resolve_options("generator", name, config))
    in_sr = window.sr.contains(events.mass)
    near = (
        window.in_sidebands(events.mass)
        if generator.region == "sidebands"
        else window.span.contains(events.mass)
    )
    data, sources = events[in_sr], events[near & ~in_sr]
    rng, size = np.random.default_rng(config.seed), round(config.oversampling * len(data))
    request = Request(sources[np.resize(rng.permutation(len(sources)), size)], rng.choice(data.mass, size), 0)

    start = time.process_time()
    generator.fit(TrainingData(window, events[~in_sr] if generator.region == "all" else sources))
    fitted = time.process_time()
    template = generator.sample(request)
    sampled = time.process_time()
    return closure_auc(data, template, config.seed), fitted - start, sampled - fitted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("generators", nargs="*", help="by default, all that need no truth")
    parser.add_argument("--config")
    parser.add_argument("--windows", default="3400:3600:200")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    config = load_config(arguments.config, windows=arguments.windows)
    events = read_events([arguments.file], config)
    background = events if events.labels is None else events[events.labels == 0].without_labels()
    blind = [name for name in registry.names("generator") if not registry.load("generator", name).needs]
    for name in arguments.generators or blind:
        for window in config.scan_windows():
            auc, fit, sample = measure(name, background, config, window)
            print(f"{name:22} {window}  AUC {auc:.3f}  fit {fit:5.1f} s  sample {sample:4.1f} s", flush=True)


if __name__ == "__main__":
    main()
