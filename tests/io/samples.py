"""Small samples, their features by an independent route, and a writer for each format."""

import gzip

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import uproot
import vector

from curtains_hep.config import load_config
from curtains_hep.io.read import read_events

PARTS = ("px", "py", "pz", "m", "tau1", "tau2", "tau3")


def read(*paths, features=None, **options):
    return read_events(paths, load_config(features=features, input=options))


def table_of(events):
    return np.column_stack([events.mass, events.features])


def dijets(rows=60, seed=0):
    """A frame in the features layout, with jets in pT order and values that float32 holds exactly."""
    rng = np.random.default_rng(seed)
    pt = np.sort(rng.uniform(1200, 2000, (2, rows)), axis=0)[::-1]
    eta, phi = rng.normal(0, 0.7, (2, rows)), rng.uniform(-np.pi, np.pi, rows)
    phi = np.stack([phi, phi + np.pi + rng.normal(0, 0.2, rows)])
    tau = np.cumprod(rng.uniform(0.2, 0.9, (3, 2, rows)), axis=0) * 300
    values = (pt * np.cos(phi), pt * np.sin(phi), pt * np.sinh(eta), rng.uniform(30, 600, (2, rows)), *tau)
    columns = {
        f"{part}j{jet + 1}": pair[jet] for jet in (0, 1) for part, pair in zip(PARTS, values, strict=True)
    }
    return pd.DataFrame(columns | {"label": rng.random(rows) < 0.3}).astype(np.float32).astype(np.float64)


def jet(frame, number):
    return vector.array(
        {
            name: frame[f"{part}j{number}"].to_numpy()
            for name, part in zip(("px", "py", "pz", "M"), PARTS, strict=False)
        }
    )


def expected(frame):
    """The mass and the five features, from the vector library."""
    one, two = jet(frame, 1), jet(frame, 2)
    ratios = frame.tau2j1 / frame.tau1j1, frame.tau2j2 / frame.tau1j2
    first = frame.mj1 < frame.mj2
    return np.column_stack(
        [
            (one + two).mass,
            np.minimum(frame.mj1, frame.mj2),
            abs(frame.mj1 - frame.mj2),
            np.where(first, *ratios),
            np.where(first, *ratios[::-1]),
            one.deltaR(two),
        ]
    )


def ready(frame):
    names = ["mjj", "mj1", "delta_mj", "tau21_j1", "tau21_j2", "delta_r"]
    return pd.DataFrame(expected(frame), columns=names).assign(label=frame.label)


def jet_lists(frame):
    """The jets as lists, in rising pT, and with a soft third one in every other event."""
    pair = jet(frame, 2), jet(frame, 1)
    columns = {part: [getattr(one, part) for one in pair] for part in ("pt", "eta", "phi", "mass")}
    columns |= {part: [frame[f"{part}j2"], frame[f"{part}j1"]] for part in PARTS[4:]}
    keep = np.ones((len(frame), 3), bool)
    keep[::2, 0] = False
    return {
        part: ak.unflatten(np.column_stack([np.full(len(frame), 0.5), *values])[keep], keep.sum(axis=1))
        for part, values in columns.items()
    }


def arrays(frame):
    return {name: frame[name].to_numpy() for name in frame}


def write_tree(path, columns, name="events", mode=uproot.recreate):
    with mode(path) as file:
        file.mktree(name, {key: ak.Array(values).type.content for key, values in columns.items()}).extend(
            columns
        )
    return path


def write_rntuple(path, columns):
    with uproot.recreate(path) as file:
        file.mkrntuple("Events", columns)


def write_nanoaod(path, frame, weights=1.0):
    rows = np.arange(len(frame))
    numbers = {
        "run": rows * 0 + 1,
        "luminosityBlock": rows * 0 + 1,
        "event": rows,
        "genWeight": rows * 0 + weights,
    }
    return write_tree(path, {"FatJet": ak.zip(jet_lists(frame)), **numbers}, "Events")


def write_datasets(path, datasets):
    with h5py.File(path, "w") as file:
        for name, values in datasets.items():
            file.create_dataset(name, data=values, compression="gzip")


def write_lhco(path, frame):
    lines = ["# typ eta phi pt jmass ntrk btag had/em dummy dummy"]
    for number, jets in enumerate(ak.zip(jet_lists(frame)).to_list()):
        lines += [f"0 {number} 0", "1 1 0.5 1.0 5000.0 0.0 -1 0 0 0 0"]
        lines += [
            f"{row} 4 {one['eta']} {one['phi'] % (2 * np.pi)} {one['pt']} {one['mass']} 9 0 1 0 0"
            for row, one in enumerate(jets, 2)
        ]
        lines += ["9 6 0.0 1.0 20.0 0.0 0 0 0 0 0"]
    text = "\n".join([*lines, ""]).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def saved(path, frame):
    frame.to_hdf(path, key="df", mode="w")
    return path
