"""Grid maps as people type and export them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastrl import StudyError, envs
from fastrl.envs.io.maps import parse_map

quick = settings(max_examples=150, deadline=None, derandomize=True)


@quick
@given(
    st.integers(2, 5).flatmap(
        lambda n: st.lists(st.text("SG#.HC", min_size=n, max_size=n), max_size=4).map(lambda rows: [*rows, "S" * n])
    ),
    st.sampled_from(["", " ", ",", ", ", ";", "\t"]),
    st.sampled_from(["\n", "\r\n", "\n\n", "  \n    "]),
    st.sampled_from([str, str.lower, lambda text: text.replace(".", "F")]),
)
def test_spelling_does_not_matter(rows, separator, ending, respell):
    assert parse_map(respell(ending + ending.join(map(separator.join, rows)) + ending)) == tuple(rows)


@quick
@given(st.text("SSG#..HCfx ,\t\n\n", max_size=12))
def test_any_text_gives_a_solution_or_a_refusal(text):
    try:
        env = envs.Gridworld(map=text)
        assert env.solution.q.shape == (sum(map(str.isalpha, text)) + text.count("#") + text.count("."), 4)
    except StudyError as error:
        assert str(error).startswith("map: ")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("..G\n...", "no start"),
        ("\n \n", "empty"),
        ("S..\n\n..G.", "line 3 has 4 cells"),
        ("S.X", "line 1 has 'X' as cell 3"),
        ("#S #\n# G#", "line 1 has ' '"),
        ("My maze\nS.G", "line 1 has 'M'"),
        ("S,,G\n.,,.", "line 1"),
        ("S" + "." * 10**6, "limit of 1,000,000"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(text, cause):
    with pytest.raises(StudyError, match=cause):
        envs.solved(envs.Gridworld(map=text))


def test_a_file_from_windows(tmp_path):
    path = tmp_path / "maze.txt"
    path.write_bytes(b"\xef\xbb\xbfS.\r\n#G\r\n")
    assert envs.Gridworld(path=path).model.grid == ("S.", "#G")
