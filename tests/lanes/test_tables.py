"""Rows and tables, by each way of reaching them, against NumPy."""

import ctypes
import mmap
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fastrl.lanes.faults import STRAY_INDEX
from fastrl.lanes.layout import Field, Group, shared
from tests.lanes.kernels import Kernel

STATES, LANES = 5, 6000
COLUMNS = {
    **dict.fromkeys(("number", "s", "a", "argmax", "chosen", "sampled", "count", "marks"), "int32"),
    **dict.fromkeys(("u", "entry", "max", "min", "sum", "mean", "changed", "looked_up", "moment"), "real"),
    "bits": "uint32",
}


def fill(me):
    for s in range(me.states):
        me.q[s] = me.given[me.number * me.states + s]
    me.flat = me.q[me.s]


def survey(me, row, flags):
    me.entry, me.max, me.min, me.sum, me.mean = row[me.a], row.max(), row.min(), row.sum(), row.mean()
    me.argmax, me.chosen, me.sampled = row.argmax(me.bits), (row > 0).choose(me.bits), abs(row).sample(me.u)
    me.count, me.moment = (row > 0).sum(), (row * row.index).sum() + row.index.sum()
    me.order = len(me.order) - 1 - me.order.index
    me.looked_up = row[me.order][me.a]
    row[me.a] += 100
    flags[me.a] = me.a > 0
    me.changed, me.marks = (row * (1 + row.index)).sum(), flags.sum()


def of_each_lanes_own_row(me):
    fill(me)
    survey(me, me.q[me.s], me.flags[me.s])


def of_a_flat_table(me):
    fill(me)
    survey(me, me.flat, me.flat_flags)


def assert_uniform_among(picks, candidates):
    """Each pick is a candidate; and each index is picked as often as its odds say, to 5 standard errors."""
    candidates = candidates.astype(float)
    odds = candidates / np.maximum(candidates.sum(1, keepdims=True), 1e-300)
    odds[~candidates.any(1), 0] = 1
    assert (odds[np.arange(len(picks)), picks] > 0).all()
    surplus = np.bincount(picks, minlength=odds.shape[1]) - odds.sum(0)
    assert (np.abs(surplus) <= 5 * np.sqrt((odds * (1 - odds)).sum(0)) + 1e-9).all()


@pytest.mark.parametrize(
    ("layout", "actions", "width", "real"),
    [
        ("flat", 1, 2, "float64"),
        ("flat", 3, 1, "float64"),
        ("flat", 10, 32, "float32"),
        ("flat", 19, 4, "float64"),
        ("flat", 40, 8, "float32"),
        ("rows", 4, 16, "float64"),
        ("rows", 6, 32, "float64"),
        ("rows", 7, 2, "float32"),
        ("rows", 48, 16, "float32"),
        ("rows", 35, 1, "float64"),
        ("ragged", 3, 1, "float64"),
        ("ragged", 9, 8, "float32"),
        ("ragged", 40, 4, "float64"),
    ],
)
def test_rows_agree_with_numpy(layout, actions, width, real):
    rng, lanes = np.random.default_rng(0), np.arange(LANES)
    given = rng.integers(-4, 3, (LANES, STATES, actions)).astype(real)
    choices = np.array([actions, 1, 2, actions - 1, actions] if layout == "ragged" else [actions] * STATES, np.int32)
    lengths = "choices" if layout == "ragged" else None
    s = rng.integers(STATES, size=LANES)
    a = rng.integers(choices[s])
    entries = {
        "states": shared(STATES),
        "actions": actions if actions <= 32 else shared(actions),
        "choices": shared(choices),
        "given": shared(np.append(given, np.zeros(4, real)), 0, "actions"),
        "q": Field(("states", "actions"), lengths=lengths),
        "flags": Field(("states", "actions"), "bool", lengths=lengths),
        "flat": Field(("actions",)),
        "flat_flags": Field(("actions",), "bool"),
        "order": Field(("actions",), "int32"),
    }
    kernel = Kernel(of_a_flat_table if layout == "flat" else of_each_lanes_own_row, COLUMNS, width, real, **entries)
    ours = kernel(number=lanes, s=s, a=a, u=rng.random(LANES) * 0.999999, bits=rng.integers(2**32, size=LANES))

    index = np.arange(actions)
    exists = index < choices[s, None]
    row = np.where(exists, given[lanes, s], np.nan)
    expected = {
        "entry": row[lanes, a],
        "max": np.nanmax(row, 1),
        "min": np.nanmin(row, 1),
        "sum": np.nansum(row, 1),
        "mean": (np.nansum(row, 1) / choices[s]).astype(real),
        "count": (row > 0).sum(1),
        "moment": np.nansum(row * index, 1) + (exists * index).sum(1),
        "looked_up": given[lanes, s, actions - 1 - a],
        "changed": np.nansum(row * (1 + index), 1) + 100 * (1 + a),
        "marks": a > 0,
    }
    for name, values in expected.items():
        assert_array_equal(ours[name], values, name)
    assert_uniform_among(ours["argmax"], row == expected["max"][:, None])
    assert_uniform_among(ours["chosen"], row > 0)
    assert_uniform_among(ours["sampled"], np.nan_to_num(np.abs(row)))


def of_a_long_row(me):
    me.q[1] = me.flat = me.given[me.number]
    me.max, me.argmax, me.chosen = me.q[1].max(), me.q[1].argmax(me.bits), me.flat.argmax(me.bits)


def test_a_long_row_breaks_ties_as_a_flat_one_does_and_each_treats_nan_alike_at_every_width():
    rng = np.random.default_rng(0)
    given = rng.choice([-np.inf, 0, 1, np.nan], (LANES, 43), p=[0.5, 0.43, 0.05, 0.02])
    given[::2] += rng.random((LANES // 2, 43))
    given[0], given[1] = -np.inf, np.nan
    tables = {"n": shared(43), "given": shared(given, 0, "n"), "q": Field((2, "n")), "flat": Field(("n",))}
    bits = rng.integers(2**32, size=LANES)
    one, many = (Kernel(of_a_long_row, COLUMNS, w, **tables)(number=np.arange(LANES), bits=bits) for w in (1, 8))
    has_no_nan = ~np.isnan(given).any(1)
    assert_array_equal(many["argmax"][has_no_nan], many["chosen"][has_no_nan])
    assert many["argmax"].min() >= 0 and many["argmax"].max() < 43
    for name in ("max", "argmax", "chosen"):
        assert_array_equal(one[name], many[name], name)


def whole_tables(me):
    me.row = me.row.index + me.x
    me.q = me.row
    me.z[me.s] = 1
    me.q += 10 * me.z * me.row
    me.x = me.q[0].sum() + 1000 * me.q[1, 2]


@pytest.mark.parametrize("size", [3, shared(3)], ids=["fixed", "run-time"])
def test_a_row_meets_each_row_of_a_whole_table(size):
    tables = {"row": Field(("n",)), "q": Field((2, "n")), "z": Field((2, "n")), "n": size}
    ours = Kernel(whole_tables, {"x": "real", "s": "int32"}, 4, **tables)(x=[0, 1], s=[0, 1])
    assert ours["x"].tolist() == [33 + 2000, 6 + 33_000]


def stray(me, k):
    me.table[k] = 1
    return me.table[k] + me.before.sum() + me.after.sum()


def calling_stray(me):
    me.found = me.own.stray(me.k)


@pytest.mark.parametrize(("size", "width"), [(4, 1), (4, 8), (40, 8)])
def test_a_guarded_table_reports_a_stray_index_and_keeps_it_inside(size, width):
    tables = dict.fromkeys(("before", "table", "after"), Field((size,)))
    own = Group(tables | {"stray": stray, "_checked": True})
    kernel = Kernel(calling_stray, {"k": "int32", "found": "real", "fault": "int32"}, width, own=own)
    ours = kernel(k=[0, size - 1, size, -1, 32, 2**31 - 1, -(2**31)])
    assert (ours["found"] == 1).all()
    assert (ours["fault"] == STRAY_INDEX + 1).tolist() == [False, False, True, True, size <= 32, True, True]


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize(("dtype", "size"), [("float64", 1), ("float64", 3), ("float32", 2), ("float32", 7)])
def test_a_shared_tables_last_row_is_read_without_touching_what_follows(dtype, size):
    pages = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.uint8)
    table = pages[: mmap.PAGESIZE].view(dtype)[-5 * size :].reshape(5, size)
    table[:] = np.arange(5 * size).reshape(5, size) ** 2
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages[mmap.PAGESIZE :].ctypes.data), mmap.PAGESIZE, 0) == 0

    def body(me):
        me.total = (me.table[me.row] * (me.table[me.row].index + 1)).sum()

    kernel = Kernel(body, {"row": "int32", "total": "float64"}, 8, table=Field((5, size), dtype, "shared"))
    rows = np.arange(8) % 5
    assert kernel({"table": table}, row=rows)["total"].tolist() == (table @ np.arange(1, size + 1))[rows].tolist()
