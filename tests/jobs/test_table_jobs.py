import pytest

from thresher import jobs
from thresher.errors import ThresherError

PEOPLE = 'id,name,city\n1,Ada,London\n2,"Hopper, Grace","New\nYork"\n10,Alan,London\n'
ORDERS = "item;person\nlamp;1\ndesk;3\npen;1\n"


def test_project_by_name_and_number(run):
    expected = ["city,id", "London,1", '"New', 'York",2', "London,10"]
    assert run(jobs.project, PEOPLE, columns=["CITY", 1]) == expected
    assert run(jobs.project, PEOPLE, columns=[3, 1]) == expected
    assert run(jobs.project, "a\tb,c\nd\te\n", columns=[2, 2]) == ["b,c\tb,c", "e\te"]


def test_project_distinct_keeps_the_header_apart(run):
    header, *rows = run(jobs.project, "a,b\nb,1\na,2\nb,3\n", columns=["a"], distinct=True)
    assert (header, sorted(rows)) == ("a", ["a", "b"])


def test_project_reads_a_table_as_a_spreadsheet_saves_it(run):
    saved = "\ufeffStaff list;;\r\n;;\r\nID;Name;City\r\n1;Ada;London\r\n\r\n2;Alan;Wilmslow\r\n"
    assert run(jobs.project, saved, columns=["name", "id"]) == ["Name;ID", "Ada;1", "Alan;2"]


def test_project_reads_back_its_one_column(sc, run, tmp_path):
    (tmp_path / "in").write_text('id,genres\n1,Action|Drama\n2,a;b\n3,\n4,"x, y"\n')
    jobs.project(tmp_path / "in", tmp_path / "once", columns=["genres"])
    once = (tmp_path / "once/part-00000").read_text()
    assert run(jobs.project, once, columns=["genres"]) == run(jobs.project, once, columns=[1]) == once.splitlines()
    assert [row["genres"] for row in sc.csvFile(tmp_path / "once").collect()] == ["Action|Drama", "a;b", "", "x, y"]


def test_stray_quotes_stop_a_job_until_they_are_said_to_be_text(run):
    table = '1\t"open\t5\n2\tmid\t6\n3\tclose"\t7\n4\tz\t8\n'
    with pytest.raises(ThresherError, match="--no-quotes"):
        run(jobs.join, table, table)
    assert run(jobs.project, table, columns=[1, 2, 3], quotes=False) == table.splitlines()


def test_every_part_has_the_header(run):
    assert run(jobs.project, {"1.csv": "a,b\n1,2\n", "2.csv": "a,b\n3,4\n"}, columns=["b"]) == ["b", "2", "b", "4"]


@pytest.mark.parametrize("column", ["country", 0, 4])
def test_a_missing_column_is_named(run, column):
    with pytest.raises(ThresherError, match=str(column)):
        run(jobs.project, PEOPLE, columns=[column])


@pytest.mark.parametrize(
    ("how", "unmatched"),
    [("inner", []), ("left", ["2,Alan,"]), ("right", ["3,,desk"]), ("full", ["2,Alan,", "3,,desk"])],
)
def test_join(run, how, unmatched):
    header, *rows = run(jobs.join, "id,name\n1,Ada\n2,Alan\n", ORDERS, on="id", right_on="person", how=how)
    assert (header, sorted(rows)) == ("id,name,item", ["1,Ada,lamp", "1,Ada,pen", *unmatched])


def test_an_outer_join_with_an_empty_file_keeps_the_other_header(run):
    assert run(jobs.join, "name,id\nAda,1\n", "", on="id", how="full") == ["id,name", "1,Ada"]
    assert run(jobs.join, "", "name,id\nAda,1\n", on="id", how="full") == ["id,name", "1,Ada"]


def test_join_without_headers_pairs_every_match(run):
    assert sorted(run(jobs.join, "k,a\nk,b\n", "k,c\nk,d\n")) == ["k,a,c", "k,a,d", "k,b,c", "k,b,d"]


def test_sort_keeps_the_header_on_top_and_rows_whole(run):
    expected = ["id,name,city", "10,Alan,London", '2,"Hopper, Grace","New', 'York"', "1,Ada,London"]
    assert run(jobs.sort, PEOPLE, field="id", numeric=True, reverse=True) == expected
