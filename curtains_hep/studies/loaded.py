"""``load``: a run's result that shows itself, and hands over what its folder holds."""

from __future__ import annotations

import shutil
import weakref
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import PrivateAttr

from curtains_hep.deferred import Deferred
from curtains_hep.pages.page import notebook_html
from curtains_hep.pages.summary import summary_text
from curtains_hep.results.base import Result
from curtains_hep.results.scan import ScanResult
from curtains_hep.runs.folder import PathName
from curtains_hep.studies.finished import FinishedRun
from curtains_hep.studies.scan_objects import ScanObjects, WindowName

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from curtains_hep.models.contract import Classifier, Generator
else:
    pd = Deferred("pandas")

__all__ = ["LoadedResult", "LoadedScan", "load"]

_SHOWN_PLOTS = 3


def load(folder: PathName, *, style: Mapping[str, Any] | None = None, temporary: bool = False) -> Any:
    """Open a finished run of any kind. No plugin is imported until its model is asked for.

    Args:
        folder: the run folder.
        style: ``style`` settings over those of the run, such as ``{"experiment": "CMS"}``.
        temporary: delete the folder when the result is no longer in use.

    Returns:
        The run's ``ScanResult``, ``CompareResult``, ``CalibrateResult`` or ``LimitsResult``. It is also a
        :class:`LoadedResult` and, for a scan, a :class:`LoadedScan`.

    Raises:
        RunError: if the folder holds no finished run.

    Example:
        >>> import curtains_hep
        >>> events = curtains_hep.simulate(20_000, 0, seed=1)
        >>> _ = curtains_hep.scan(events, windows="3400:3600:200", out="run", workers=0)
        >>> load("run").tables["windows"][["low", "high", "state"]]
              low    high  state
        0  3400.0  3600.0  valid
    """
    run = FinishedRun.open(folder, style)
    if temporary:
        weakref.finalize(run, shutil.rmtree, run.folder.path, ignore_errors=True)
    return _attach(run, vars(run.result))


class LoadedResult(Result):
    """A result with its run folder. It has the fields of the plain record, and equals it."""

    _run: FinishedRun = PrivateAttr()

    @property
    def folder(self) -> Path:
        """The run folder."""
        return self._run.folder.path

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every table of numbers by name, as ``export`` writes them."""
        return {table.name: _frame(table.flat()) for table in self._run.tables()}

    @property
    def plots(self) -> Mapping[str, Figure]:
        """Every plot by name. Each look-up draws a new matplotlib figure."""
        return self._run.plots(every=True)[0]

    def __repr__(self) -> str:
        return summary_text(self._run.summary())

    __str__ = __repr__

    def _repr_html_(self) -> str:
        gallery, sections = self._run.plots()
        first = next((section.plots for section in sections if section.plots), ())
        return notebook_html(self._run.folder.manifest, self._run.summary(), first[:_SHOWN_PLOTS], gallery)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, self._run.study.result_type) and vars(self) == vars(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return _attach, (self._run, vars(self))


class LoadedScan(LoadedResult, ScanResult):
    """A scan's result with its run folder.

    A ``window`` is a mass inside it, its edges such as ``"3400-3600"``, or one of ``windows`` or
    ``excesses``. By default it is the leading one.
    """

    def events(self) -> pd.DataFrame:
        """The analysed events with their kept columns, but for those that are blinded."""
        return ScanObjects(self._run).events()

    def scores(self, window: WindowName = None) -> pd.DataFrame:
        """The events of a window, each with its ``score``: the share of the template that scores lower.

        Args:
            window: see the class.
        """
        return ScanObjects(self._run).scores(window)

    def excess_events(self) -> pd.DataFrame:
        """The events that each excess selects, as in an export's ``events.parquet``."""
        return ScanObjects(self._run).excess_events()

    def template(self, window: WindowName = None, band: str = "SR") -> pd.DataFrame:
        """The events that stand for a band's background.

        Args:
            window: see the class.
            band: ``SR``, ``SB1``, ``SB2``, ``OB1`` or ``OB2``.
        """
        return ScanObjects(self._run).template(window, band)

    def losses(self, window: WindowName = None) -> pd.DataFrame:
        """The loss curves of a window's models, with the columns ``model``, ``curve``, ``step`` and ``loss``.

        Args:
            window: see the class.
        """
        return ScanObjects(self._run).losses(window)

    def generator(self, window: WindowName = None) -> Generator:
        """A window's trained generator.

        Args:
            window: see the class.
        """
        return ScanObjects(self._run).generator(window)

    def classifiers(self, window: WindowName = None) -> list[Classifier]:
        """A window's trained classifiers, one for each fold. They take prepared features, not raw ones.

        Args:
            window: see the class.
        """
        return ScanObjects(self._run).classifiers(window)


def _attach(run: FinishedRun, fields: Mapping[str, Any]) -> LoadedResult:
    result = _loaded_type(run.study.result_type).model_construct(**fields)
    result._run = run
    return result


@cache
def _loaded_type(plain: type[Result]) -> type[LoadedResult]:
    if plain is ScanResult:
        return LoadedScan
    return type(plain.__name__, (LoadedResult, plain), {"__module__": __name__, "__doc__": plain.__doc__})


def _frame(columns: Mapping[str, Any]) -> pd.DataFrame:
    frame = pd.DataFrame(columns)
    # A column of nothing but missing values would otherwise not be a column of numbers.
    return frame.astype(dict.fromkeys(frame.columns[frame.isna().all()], float))
