import re
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thresher import jobs
from thresher._core import Column
from thresher._core.tables import escape_formulas, unescape_formulas

# The rule by which Thresher 0.1 escaped.
FORMULA = re.compile(r"'*\s*(=|(?![-+][\d.]+[eE]\+\d+\Z)[-+@].*[(|!+*/^&=<>])", re.DOTALL)
TEXTS = ["=1+1", "'=' is equality", "-5"]
ROWS = [{"'=a": text} for text in TEXTS]


@given(st.lists(st.text("''=++--@ \t\n\x1c\u2003eE1٣.(a<", max_size=6), min_size=40))
def test_the_rule_is_the_one_that_saved_files_follow(texts):
    texts += ["-1.5e+10", "+٣E+٣", "@1e+1", "-1e+1\n", "=A1"]
    escaped = escape_formulas(Column(texts), True)
    assert escaped.tolist() == ["'" * bool(FORMULA.match(text)) + text for text in texts]
    assert unescape_formulas(escaped).tolist() == texts


@pytest.mark.parametrize("name", ["notes.csv", "part-00000.csv", "part-00000"])
def test_a_file_that_we_never_wrote_keeps_its_apostrophes(sc, tmp_path, name):
    (tmp_path / name).write_text("'=a\n" + "\n".join(TEXTS))
    assert sc.csvFile(tmp_path).collect() == ROWS


@pytest.mark.parametrize("escapes", [True, False])
def test_our_own_output_comes_back_whether_it_was_escaped_or_not(sc, out, escapes):
    sc.parallelize(ROWS, 1).saveAsCsvFile(out, escapeFormulas=escapes)
    assert (out / "part-00000.csv").read_text().split("\n")[1] == "'" * escapes + "=1+1"
    shutil.copytree(out, copy := out.with_name("copy"))
    for path in (copy, out / "part-00000.csv", f"{out}/*.csv"):
        assert sc.csvFile(path).collect() == ROWS


def test_the_jobs_escape_formulas_once(sc, tmp_path, capfd):
    (tmp_path / "0").write_text("'=a\n" + "\n".join(TEXTS))
    jobs.project(tmp_path / "0", tmp_path / "1", columns=["'=a"])
    jobs.project(tmp_path / "1", tmp_path / "2", columns=["'=a"])
    assert (tmp_path / "2/part-00000").read_text() == "''=a\n'=1+1\n''=' is equality\n-5\n"
    assert sc.csvFile(tmp_path / "2").collect() == ROWS
    jobs.project(tmp_path / "2", "-", columns=[1])
    assert capfd.readouterr().out == "'=a\n'=1+1\n'=' is equality\n-5\n"
    jobs.project(tmp_path / "2", "-", columns=[1], escape_formulas=False)
    assert capfd.readouterr().out == (tmp_path / "0").read_text() + "\n"
