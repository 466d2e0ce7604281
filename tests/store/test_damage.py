"""Damage to a stored run is seen, is mended by running again, and never costs what is still sound."""

import os
import random
import shutil

import polars as pl
import pytest
from hypothesis import given, strategies
from polars.testing import assert_frame_equal

from fastrl import Study, StudyError, agents, envs, load
from fastrl.store.checksums import seal, unseal
from tests.store.files import assert_same, contents, grown_in_three


def test_no_flipped_bit_or_truncation_changes_a_result_silently(tmp_path):
    log = envs.EmpiricalBandit(rows={"arm": [k % 3 for k in range(300)], "reward": [k / 7 for k in range(300)]})
    study = Study(env=log, agent=agents.EpsilonGreedy(epsilon=[0.1, 0.3]), steps=20, trials=64, checkpoints=2)
    grown_in_three(study, tmp_path)
    expected, files, chance = load(tmp_path), contents(tmp_path), random.Random(0)
    tables, unseen = (expected.trials, expected.curves, expected.study.to_dict()), set()
    for _ in range(1000):
        path = chance.choice(sorted(files))
        content, place = bytearray(files[path]), chance.randrange(len(files[path]))
        content[place] ^= 1 << chance.randrange(8)
        path.write_bytes(content if chance.random() < 0.7 else content[:place])
        try:
            result = load(tmp_path)
            found = result.trials, result.curves, result.study.to_dict()
        except StudyError:
            pass
        else:
            unseen.add(path.name)
            assert found[0].equals(tables[0]) and found[1].equals(tables[1]) and found[2] == tables[2]
        path.write_bytes(files[path])
    assert unseen == {"settings.parquet"}  # which only other programs read
    assert {path.parent.name for path in files} == {tmp_path.name, "trials", "curves", "inputs", ".fastrl-index"}


@given(strategies.dictionaries(strategies.from_regex("[a-b]+", fullmatch=True), strategies.text(), min_size=1))
def test_sealed_json_reads_back(entries):
    assert unseal(seal(entries)).items() > entries.items()


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


HARMS = {"flipped": flip, "emptied": lambda path: os.truncate(path, 0), "lost": os.unlink}


@pytest.mark.parametrize("part", ["trials", "curves", ".fastrl-index"])
@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_chunk_is_named_and_then_computed_again(study, tmp_path, computed, part, harm):
    (middle,) = (tmp_path / part).glob(f"{grown_in_three(study, tmp_path)[1].stem}.*")
    HARMS[harm](middle)
    if (part, harm) == ("trials", "lost"):  # as after a crash
        assert "The run is incomplete" in str(load(tmp_path))
    else:
        with pytest.raises(StudyError, match=f"{middle.stem}.* is damaged or missing"):
            assert_same(load(tmp_path), study.run())
    computed.clear()
    result = study.run(out=tmp_path)
    assert sorted(computed) == [(setting, trial) for setting in range(4) for trial in range(16, 40)]
    assert_same(result, study.run())
    assert_same(load(tmp_path), study.run())
    assert len(pl.read_parquet(tmp_path / "trials/*.parquet")) == 4 * 64


@pytest.mark.parametrize("part", ["curves", ".fastrl-index"])
def test_sound_trials_outlive_the_loss_of_a_folder(study, tmp_path, part):
    expected = study.run(out=tmp_path).trials
    shutil.rmtree(tmp_path / part)
    before = contents(tmp_path)
    if part == "curves":
        assert_frame_equal(load(tmp_path).trials, expected)
    for other in (study.replace(seed=1), study.replace(trials=8), study.replace(env=envs.Bandit(arms=3))):
        with pytest.raises(StudyError, match="must not be mixed"):
            other.run(out=tmp_path)
    assert contents(tmp_path) == before
    assert_same(study.run(out=tmp_path), study.run())
    kept = contents(tmp_path).values()
    assert all(content in kept for path, content in before.items() if path.parent.name == "trials")


def test_a_repeated_chunk_is_never_counted_twice(study, tmp_path):
    for path in list(tmp_path.glob(f"*/{grown_in_three(study, tmp_path)[0].stem}.*")):
        shutil.copy(path, path.with_name(f"9{path.name}"))
    with pytest.raises(StudyError, match="hold the same trials"):
        load(tmp_path)


@pytest.mark.parametrize("name", ["manifest.json", "settings.parquet"])
def test_a_report_overwrites_no_file_of_the_run(study, tmp_path, name):
    result, before = study.run(out=tmp_path), contents(tmp_path)
    with pytest.raises(StudyError, match="not a report of fastrl's"):
        result.report(tmp_path / name)
    assert contents(tmp_path) == before
