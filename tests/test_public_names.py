import inspect
import pickle

import cloudpickle

import curtains_hep

VERBS = "calibrate cancel compare convert demo export fetch limits plugins report resume scan status submit"
FUNCTIONS = (
    "check_classifier check_generator load_config read_events register_classifier register_generator simulate"
    " load"
)
TYPES = """
    Band Checkpoint Classifier Config Context Events Generator Options Request Sample Template TrainedScan
    TrainingData Window ConfigError CurtainsError IncompleteRun InputError PluginError RunError BinResult
    TrainedGenerator fit_generator
    Candidate Scaling TrainingOptions apply_network load_network network_state positive_weights train_network
    CalibrateResult CompareResult CutResult Excess GlobalResult LimitsResult RunStatus ScanResult Submission
    WindowResult LoadedResult LoadedScan
"""


def test_the_public_names():
    assert sorted(curtains_hep.__all__) == sorted(f"{VERBS} {FUNCTIONS} {TYPES}".split())
    assert all(callable(getattr(curtains_hep, name)) for name in curtains_hep.__all__)
    assert set(curtains_hep.__all__) <= set(dir(curtains_hep))


def test_every_verb_has_a_twin():
    from curtains_hep.cli import app

    verbs = [command.callback.__name__ for command in app.registered_commands if not command.hidden]
    assert sorted(verbs) == VERBS.split()


def test_the_verbs_are_plain_functions():
    assert all(inspect.isfunction(getattr(curtains_hep, verb)) for verb in VERBS.split())


def test_code_that_names_the_package_can_be_sent_to_a_worker():
    assert pickle.loads(cloudpickle.dumps(lambda: curtains_hep.Band(1, 3).width))() == 2
