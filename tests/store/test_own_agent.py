import runpy

import gymnasium
import pytest
from polars.testing import assert_frame_equal

from fastrl import Study, StudyError, envs, load
from fastrl.study.software import software

SOURCE = """
from fastrl import agents

FLOOR = {floor}

class Cautious(agents.EpsilonGreedy):
    pull: agents.Probability = 0.5

    @staticmethod
    def learn(me, a, r):
        me.q[a] = me.q[a] + me.pull * (r - me.q[a]) + FLOOR
"""


def run(folder, floor=0.0, source=SOURCE, **keys):
    (folder / "mine.py").write_text(source.format(floor=floor))
    agent = runpy.run_path(str(folder / "mine.py"))["Cautious"](pull=[0.1, 0.5], epsilon="k / t", vars={"k": [1, 2]})
    return Study(env=envs.Bandit(arms=10), agent=agent, steps=50, **keys).run(out=folder / "out")


def test_the_same_code_goes_on_and_changed_code_is_refused(tmp_path):
    first = run(tmp_path, trials=16)
    assert_frame_equal(load(tmp_path / "out").confirm(), first.confirm())
    assert run(tmp_path, trials=64).counts.tolist() == [64] * 4
    with pytest.raises(StudyError, match="agent Cautious: its code has changed"):
        run(tmp_path, floor=0.5, trials=128)


def test_a_run_opens_without_the_class(tmp_path, monkeypatch):
    result = run(tmp_path, trials=64)
    monkeypatch.setattr("fastrl.store.agents.subclasses", lambda base: [])
    loaded = load(tmp_path / "out")
    assert_frame_equal(loaded.best(), result.best())
    assert loaded.study.to_toml() == result.study.to_toml()
    with pytest.raises(StudyError, match="Cautious is not defined here"):
        loaded.confirm()


def test_comments_and_blank_lines_are_no_change(tmp_path):
    run(tmp_path, trials=16)
    commented = SOURCE.replace("class ", "# A remark.\n\n\nclass ").replace("        me.q", "\n        me.q")
    assert run(tmp_path, source=commented, trials=32).counts.tolist() == [32] * 4


@pytest.mark.parametrize(("upgraded", "cause"), [(False, "its code has changed"), (True, "results have changed")])
def test_an_edit_that_only_moves_names_is_refused(tmp_path, monkeypatch, upgraded, cause):
    run(tmp_path, trials=16)
    if upgraded:
        monkeypatch.setitem(software(), "python", "3.99")
    with pytest.raises(StudyError, match=cause):
        run(tmp_path, source=SOURCE.replace("(r - me.q[a])", "(me.q[a] - r)"), trials=32)
    assert run(tmp_path, trials=32).counts.tolist() == [32] * 4


def test_a_change_in_a_file_that_inputs_reads_is_refused(tmp_path):
    reading = (
        SOURCE.replace("+ FLOOR", "+ me.floor")
        + f"""
    def inputs(self, model):
        with open({str(tmp_path / "floor.txt")!r}) as file:
            return super().inputs(model) | dict(floor=float(file.read()))
"""
    )
    (tmp_path / "floor.txt").write_text("0")
    run(tmp_path, source=reading, trials=16)
    (tmp_path / "floor.txt").write_text("0.5")
    with pytest.raises(StudyError, match=r"results have changed \(agent Cautious"):
        run(tmp_path, source=reading, trials=32)


def test_the_insides_of_other_packages_are_no_part_of_an_agents_code(tmp_path):
    importing = (
        SOURCE.replace("FLOOR = ", "import gymnasium\nFLOOR = ")
        + """
    def check(self):
        gymnasium.make("FrozenLake-v1")
"""
    )
    run(tmp_path, source=importing, trials=16)
    gymnasium.register(f"Another{len(gymnasium.registry)}-v0", entry_point="builtins:object")
    assert run(tmp_path, source=importing, trials=32).counts.tolist() == [32] * 4
