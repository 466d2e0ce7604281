"""Bandits whose rewards are the user's own observations."""

import itertools
from functools import cached_property
from typing import Annotated

import numpy as np
from pydantic import StrictBool, StrictStr

from fastrl.envs.bandits.base import BanditEnv
from fastrl.envs.bandits.dynamics import resampled_rewards
from fastrl.envs.bandits.rewards import Empirical
from fastrl.envs.bandits.segmented import SegmentedArms, in_segments
from fastrl.envs.base import File
from fastrl.envs.io.files import blaming
from fastrl.envs.io.layouts import Renaming
from fastrl.envs.io.logs import LAYOUT, Log, StoredLog, layout_of, read_log
from fastrl.envs.io.tables import Columns, by_column, read_table, used_columns
from fastrl.envs.models import Arms
from fastrl.errors import StudyError
from fastrl.lanes.parts import Part
from fastrl.schema import Nested, ReadBy, each_value

_FROM_THE_LOG = Empirical()


def _rows(table: object) -> Columns:
    return table if isinstance(table, StoredLog) else by_column(table)


class EmpiricalBandit(BanditEnv):
    """A pull draws one of the arm's observed rewards. With `bootstrap`, each trial first resamples them.

    `columns` maps the names arm, reward, count and segment to the table's own. A `wide` one has a column for each arm.
    """

    kind = "empirical_bandit"

    path: File | None = None
    rows: Annotated[Columns, ReadBy(_rows), Nested(1)] | None = None
    bootstrap: StrictBool = True
    columns: Annotated[Renaming, ReadBy(LAYOUT.read_renaming)] | None = None
    wide: StrictBool = False
    sheet: StrictStr | None = None
    pooled: StrictBool = False

    _optional_in_stores = (*BanditEnv._optional_in_stores, "pooled")

    def __init__(self, /, **given: object) -> None:
        super().__init__(**given)
        if self.rows is not None and not isinstance(self.rows, StoredLog):
            layouts = itertools.starmap(layout_of, itertools.product(each_value(self.columns), each_value(self.wide)))
            vars(self)["rows"] = used_columns(self.rows, layouts)

    def check(self) -> None:
        self.one_of("path", "rows")
        self.one_of("sheet", "rows", required=False)

    def inlined(self) -> dict[str, object]:
        return dict.fromkeys(("path", "columns", "wide", "sheet")) | {"rows": self._log().columns()}

    def build(self) -> Arms:
        arms, segments, observations = self._log()
        low, high = float(min(r.min() for r in observations)), float(max(r.max() for r in observations))
        if low == high and low in (0, 1):  # clicks, of which all or none came
            low, high = 0, 1
        cells = Arms(
            labels=arms,
            distribution=_FROM_THE_LOG,
            means=np.array([rewards.mean() for rewards in observations]),
            reward_range=(float(low), float(high)) if low < high else None,
            observations=observations,
            bootstrap=self.bootstrap,
        )
        if segments:
            sizes = np.reshape(list(map(len, observations)), (len(segments), len(arms))).sum(axis=1)
            return SegmentedArms.of(cells, segments, arms, sizes, self.pooled)
        if self.pooled:
            raise StudyError(
                'pooled has no effect without segments; name their column, as in columns = { segment = "..." }'
            )
        return cells

    def dynamics(self) -> Part:
        return self._dynamics

    @cached_property
    def _dynamics(self) -> Part:
        arms = self.model
        assert isinstance(arms, Arms)
        return (
            in_segments(arms, resampled_rewards(arms.cells))
            if isinstance(arms, SegmentedArms)
            else resampled_rewards(arms)
        )

    def _log(self) -> Log:
        table = self.path or self.rows or {}
        layout = layout_of(self.columns, self.wide)

        def read() -> Log:
            return read_log(read_table(table, layout, self.sheet), layout, not isinstance(table, StoredLog))

        with blaming(self.path or "rows"):
            return self.read_once(read, table, self.columns, self.wide, self.sheet)
