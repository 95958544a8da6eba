import subprocess
import sys

import pytest

from curtains_hep import ConfigError, PluginError, load_config, register_generator
from curtains_hep.models import registry
from curtains_hep.models.generators.sidebands import Sidebands

GOOD = """
from curtains_hep import Options
from curtains_hep.models.generators.sidebands import Sidebands

class Model(Sidebands):
    "A model of one's own."

    class Options(Options):
        knob: int = 1
        "Turns."

    presets = {"paper": {"knob": 2}}
"""


@pytest.fixture(autouse=True)
def no_decorated_plugins(monkeypatch):
    monkeypatch.setitem(registry._decorated, "generator", {})


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Puts a package with one generator entry point on the path, laid out as pip would."""
    packages = []

    def install(package, name, source=GOOD):
        info = tmp_path / f"{package}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[curtains_hep.generators]\n{name} = {package}:Model\n")
        (tmp_path / f"{package}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        packages.append(package)

    yield install
    for package in packages:
        sys.modules.pop(package, None)


def test_an_installed_plugin_is_listed_without_being_imported(install):
    install("lazy_plugin", "mine")
    assert "mine" in registry.names("generator")
    registry.load("generator", "sidebands")
    assert "lazy_plugin" not in sys.modules
    assert registry.load("generator", "mine") is registry.load("generator", "lazy_plugin:Model")


def test_a_driver_starts_without_the_heavy_libraries():
    script = (
        "import sys, curtains_hep.cli.studies, curtains_hep.models.classifiers.hybrid\n"
        "heavy = {'awkward', 'lightgbm', 'matplotlib', 'pandas', 'scipy.stats', 'sklearn', 'torch'}\n"
        "print(*heavy & set(sys.modules), end='')"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == ""


def test_checking_the_built_in_generators_and_mlp_loads_no_torch():
    script = (
        "import sys; from curtains_hep import load_config; from curtains_hep.models import registry\n"
        "names = ['curtains', 'cathode-full', 'idealised-eq']\n"
        "registry.check_models(load_config(classifier='mlp', options={name: {} for name in names}))\n"
        "sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import not_installed", "No module named 'not_installed'"),
        ("raise SystemExit('goodbye')", "goodbye"),
        ("class Model: pass", "not a subclass"),
        ("from curtains_hep import Generator\nclass Model(Generator): pass", "lacks fit, load_state"),
        (GOOD + "    Options = dict", "must be a subclass of curtains_hep.Options"),
        (GOOD + "    presets = None", "presets"),
    ],
)
def test_a_broken_plugin_is_named_and_harms_no_other(install, source, cause):
    install("broken_plugin", "broken", source)
    install("sound_plugin", "sound")
    with pytest.raises(PluginError, match=f"'broken'.*{cause}"):
        registry.load("generator", "broken")
    listed = {plugin.name: plugin for plugin in registry.plugins()}
    assert cause in listed["broken"].error
    assert listed["sound"].error is None
    assert (listed["sound"].source, listed["sound"].summary) == ("sound_plugin", "A model of one's own.")
    assert listed["sound"].options == (registry.OptionInfo("knob", "int", 1, 2, "Turns."),)


def test_two_packages_with_one_name_clash(install):
    install("rival_plugin", "sidebands")
    with pytest.raises(PluginError, match=r"claimed by .*curtains-hep.* and .*rival_plugin"):
        registry.load("generator", "sidebands")
    assert registry.load("generator", "curtains")


def test_a_decorated_class_may_be_redefined_but_not_take_a_name_in_use():
    for _ in range(2):

        @register_generator("mine")
        class Mine(Sidebands):
            pass

    assert registry.load("generator", "mine") is Mine
    for name in ("mine", "curtains"):
        with pytest.raises(PluginError, match="claimed by"):
            register_generator(name)(Sidebands)


def test_the_decorator_asks_for_a_name():
    with pytest.raises(PluginError, match="Give the generator a name"):
        register_generator(Sidebands)


@pytest.mark.parametrize(
    ("settings", "knob"),
    [({}, 1), ({"preset": "paper"}, 2), ({"preset": "paper", "options": {"mine": {"knob": 3}}}, 3)],
)
def test_options_come_from_the_defaults_then_the_preset_then_the_configuration(install, settings, knob):
    install("options_plugin", "mine")
    assert registry.resolve_options("generator", "mine", load_config(settings)).knob == knob


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"generator": "curtain"}, "Unknown generator 'curtain'. Did you mean 'curtains'"),
        ({"generator": "mlp"}, "Unknown generator 'mlp'"),
        ({"options": {"mpl": {}}}, "Unknown model 'mpl' under 'options'. Did you mean 'mlp'"),
        ({"options": {"mlp": {"epoch": 3}}}, "'options.mlp.epoch'. Did you mean 'epochs'"),
        ({"options": {"curtains": {"epochs": 0}}}, "Bad value 0 for 'options.curtains.epochs'"),
        ({"options": {"sidebands": {"epochs": 1}}}, "It takes none"),
        ({"generator": "json.__main__:Model"}, "names a package's command"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ConfigError, match=message):
        registry.check_models(load_config({"classifier": "mlp"} | settings))


@pytest.mark.parametrize(
    "path", ["os:getcwd", "pathlib.Path", "sklearn.linear_model.Ridge", "curtains_hep:Generator"]
)
def test_a_path_to_anything_but_a_classifier_is_refused(path):
    with pytest.raises(PluginError, match="not a subclass"):
        registry.load("classifier", path)


def test_null_keeps_a_default_but_reaches_scikit_learn():
    forest = "sklearn.ensemble.RandomForestClassifier"
    config = load_config(options={"bdt": {"pairs": None}, forest: {"max_features": None}})
    assert registry.resolve_options("classifier", "bdt", config).pairs == 3
    assert registry.resolve_options("classifier", forest, config).parameters == {"max_features": None}


def test_a_classifier_is_refused_a_generator_that_lacks_what_it_needs():
    config = load_config(generator="sidebands", classifier="curtains_r_anode:RAnode")
    with pytest.raises(ConfigError, match="offers 'latent', and 'sidebands' does not"):
        registry.check_models(config)


def test_a_description_says_what_runs_with_the_given_options():
    fast, paper = (
        registry.describe("generator", "curtains-f4f", load_config(preset=preset))["description"]
        for preset in ("fast", "paper")
    )
    assert "polynomial" in fast and "neither's published network" in fast
    assert paper.startswith("CURTAINs Flows for Flows") and "polynomial" not in paper
