"""Whether other software still gives a store's results: rerun some stored trials, and insist on the same bits."""

import platform
import secrets
from collections.abc import Callable, Generator, Sequence

import numpy as np
import polars as pl

from fastrl.arrays import Integers
from fastrl.envs.models import is_hosted
from fastrl.kernel.batches import batches
from fastrl.kernel.outcome import Outcome
from fastrl.lanes.compiler.hashes import fingerprint
from fastrl.lanes.compiler.native import processor
from fastrl.lanes.components import unverified
from fastrl.lanes.layout import Field
from fastrl.schema.plain import digest
from fastrl.store.classes import own_classes, role_of
from fastrl.store.folder import TRIALS
from fastrl.store.inventory import Inventory, numbered
from fastrl.store.memory import MemoryRecords
from fastrl.store.records import Rectangle
from fastrl.study import Design
from fastrl.study.software import software

Simulate = Callable[[Sequence[Rectangle]], Generator[Outcome]]

SETTINGS_EACH, TRIALS_EACH = 16, 4  # for each env block with each agent block


def versions(design: Design, device: str) -> dict[str, str]:
    """While all of these stay the same, so do a trial's bits."""
    machine = f"{platform.system()} {platform.machine()} {digest(processor())[:6]}"
    # Nothing tells whether an env that Python steps has changed, so some of its trials are always rerun.
    hosted = {f"env {env.name}": secrets.token_hex(3) for env in design.env_points if is_hosted(env.model)}
    return software() | {"device": device, "machine": machine} | hosted | _all_that_is_read(design)


def _all_that_is_read(design: Design) -> dict[str, str]:
    """A user's `inputs` can read anything, such as a file, so what it gives is hashed beside the code."""
    own = [*(type(agent) for agent in design.agents if unverified(type(agent))), *own_classes(design).values()]
    if not own:
        return {}
    hashes = []
    for program, _, numbers in batches(design, range(len(design.settings)))[1]:
        given = [entry.value for _, entry in program.root.walk() if isinstance(entry, Field)]
        hashes.append(fingerprint((program.key, given, numbers)))
    names = ", ".join(sorted({f"{role_of(cls)} {cls.kind_name()}" for cls in own}))
    return {names: digest(hashes)}


def first_difference(design: Design, inventory: Inventory, ids: Integers, simulate: Simulate) -> str | None:
    segments = _sample(design, inventory, ids)
    stored = pl.concat(inventory.read(segments, TRIALS, design.catalogue.trials_schema)).sort("setting", "trial")
    runs = segments[["id", "first_trial", TRIALS]].tolist()
    rerun = MemoryRecords(
        simulate([([number], range(first, first + count)) for number, first, count in runs]), design.catalogue
    ).trials()
    for column in rerun.select("status", *(name for name in rerun.columns if name in inventory.metrics)):
        for row in column.ne_missing(stored[column.name]).arg_true():
            trial = f"trial {rerun['trial'][row]} of setting {rerun['setting'][row]}"
            return f"{trial} had {column.name} = {stored[column.name][row]}, and now has {column[row]}"
    return None


def _sample(design: Design, inventory: Inventory, ids: Integers) -> np.ndarray:
    """The start of some settings' first segments, spread over the grid, under those settings' numbers."""
    _, firsts = np.unique(inventory.segments["id"], return_index=True)
    segments = numbered(inventory.segments[firsts], ids)
    segments[TRIALS] = segments[TRIALS].clip(max=TRIALS_EACH)
    groups = (segments[np.isin(segments["id"], group)] for group in design.groups())
    return np.concatenate(
        [group[np.linspace(0, len(group) - 1, min(len(group), SETTINGS_EACH)).astype(int)] for group in groups]
    )
