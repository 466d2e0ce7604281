"""A user's whole numbers have the right value, or the run stops with the line."""

import pytest

from fastrl import Study, StudyError, envs
from tests.kernel.test_own_agents import cell

# One kernel holds every case, and the parameter `case` picks which gets operands that are too large.
CASES = {
    "n * n": 46_341,
    "n + n": 2**30,
    "-n - n - 1": 2**30,
    "-(-n - 1)": 2**31 - 1,
    "abs(-n - 1)": 2**31 - 1,
    "(-n - 1) // -1": 2**31 - 1,
    "n << 1": 2**30,
    "1 << n": 31,
    "1024 >> n": 32,
    "integer(4.0 * n)": 2**29,
    "((me.counts * 0 + n) * 2).max()": 2**30,
    "(me.random.bits() & 0) + 5 - n": 6,
    "k * k": 46_341,  # k is shared, so this overflows only when it is stored
    "n * 0 + k * k": 46_341,
    "where(n > 0, k * k, 0)": 46_341,
    "max(n, k * k)": 46_341,
    "(n < k * k) + 0": 46_341,
    "k * k * k * k % 1000 * 0": 9_742,
    "k * k * k * (k * k * k) * 0": 1_449,
    "me.random.below(k * k) * 0": 46_341,
}
SOURCE = """
class Mine(BanditAgent):
    case: Whole = 0
    size: Whole = 0
    q = Table("actions")
    counts = Table("actions", dtype=int)
    n = Variable(int)

    @staticmethod
    def act(me):
        me.n = k = me.size
        n = me.n
{}
        if me.case == 100:
            me.n += n
        if me.case == 101:
            me.n = (me.counts + n).sum()
        if me.case == 102:
            me.q[k * k] = 1
        if me.case == 103:
            for _ in range(0, 5, k):
                me.n = 0
        me.q[0] = me.n
        return 0
"""
LINES = "\n".join(f"        if me.case == {k}:\n            me.n = {text}" for k, text in enumerate(CASES))


def stored(case, size, source=SOURCE):
    agent = cell(source.format(LINES))(case=case, size=size)
    return Study(env=envs.Bandit(means=[0, 0]), agent=agent, steps=1, trials=1).inspect(0, 0)["q"][0]


class Zero:
    """Stands for `me` where Python works out the right value."""

    def __getattr__(self, name):
        return self

    def __call__(self, *arguments):
        return 0


@pytest.mark.parametrize(("case", "text"), list(enumerate(CASES)))
def test_the_last_value_that_fits_is_right_and_the_next_is_refused(case, text):
    size = CASES[text] - 1
    names = {"n": size, "k": size, "me": Zero(), "integer": int, "where": lambda test, x, y: x if test else y}
    assert stored(case, size) == (2 * size if "counts" in text else eval(text, names))
    with pytest.raises(StudyError, match="a whole number is too large") as caught:
        stored(case, size + 1)
    assert str(caught.value).endswith(f"me.n = {text}")


@pytest.mark.parametrize(
    ("case", "size", "cause"),
    [(100, 2**30, r"me\.n \+= n"), (101, 2**30, "a row's sum"), (102, 2**16, "outside me.q"), (103, 0, "step is 0")],
)
def test_other_ways_to_go_past_the_end_are_refused(case, size, cause):
    with pytest.raises(StudyError, match=cause):
        stored(case, size)


def test_a_cached_kernel_names_the_line_where_it_is_now():
    lines = []
    for source in (SOURCE, SOURCE.replace("        n = me.n\n", "        # A remark.\n\n        n = me.n\n")):
        with pytest.raises(StudyError, match=r"me\.n = n \* n") as caught:
            stored(0, 2**16, source)
        lines.append(int(str(caught.value).partition("line ")[2].partition(":")[0]))
    assert lines[1] == lines[0] + 2


def test_an_overflow_in_one_lane_of_many_stops_a_run():
    source = """
    class Mine(BanditAgent):
        c: Number = 1
        n = Variable(int)

        @staticmethod
        def act(me):
            me.n += integer(me.c)
            return 0
    """
    study = Study(env=envs.Bandit(means=[0]), agent=cell(source)(c=[*range(37), 1e7, 40]), steps=214, trials=1)
    assert study.run().trials["status"].unique().to_list() == ["ok"]
    with pytest.raises(StudyError, match="too large"):
        study.replace(steps=215).run()
