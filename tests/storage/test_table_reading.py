import csv
import gzip
import io
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.storage import DEFAULTS, make_files, read, runtime_for

from thresher._core.lines import Splitter
from thresher._core.tables import RowFinder
from thresher._formats.csv.reading import csv_source, open_table
from thresher._formats.json_lines.reading import json_lines_source
from thresher._formats.parquet.reading import parquet_source
from thresher._settings import Settings
from thresher.errors import InputError, UsageError

CLEAN = 'name,city,n\nAda,"London, UK",1\nBo,"two\nlines",2\n'
PEOPLE = [{"name": "Ada", "city": "London, UK", "n": "1"}, {"name": "Bo", "city": "two\nlines", "n": "2"}]
SEMICOLONS = 'name;city;n\nAda;London, UK;1\nBo;"two\nlines";2\n'


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("tables")


def format_rows(rows, delimiter):
    """As the `csv` module writes them, but for blank rows, which are quoted whole."""
    for row in rows:
        quoting = csv.QUOTE_MINIMAL if "".join(row).strip(" ") else csv.QUOTE_ALL
        csv.writer(text := io.StringIO(newline=""), delimiter=delimiter, quoting=quoting).writerow(row)
        yield text.getvalue()[:-2]


def dicts(folder, text, runtime=None, **options):
    return read(csv_source(make_files(folder, {"f.csv": text}) / "f.csv", DEFAULTS, **options), runtime)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN,
        '\ufeff"name","city","n"\r\n"Ada","London, UK","1"\r\n"Bo","two\nlines","2"\r\n',
        'name,city,n\rAda,"London, UK",1\rBo,"two\nlines",2\r',
        SEMICOLONS,
        SEMICOLONS.replace(";", "\t"),
        SEMICOLONS.replace(";", "|"),
        'name, city, n\nAda, "London, UK", 1\nBo,  "two\nlines", 2\n',
        "sep=;\n" + SEMICOLONS,
        '\n\nname,city,n\n\n,,\nAda,"London, UK",1\n  \nBo,"two\nlines",2\n,,\n\n',
        "People\n" + CLEAN,
        "# Exported: May 1, 2024\n# By: hand\n" + CLEAN,
        "People,,\nas of May,,\n,,\n" + CLEAN,
        "People, as of May\n\n" + CLEAN,
        "People, as of May\n" + SEMICOLONS,
        ' name , city,n,,\nAda,"London, UK",1,,\nBo,"two\nlines",2,,\n',
        'name,city,n\nAda,"London, UK",1,\nBo,"two\nlines",2,\n',
    ],
)
@pytest.mark.parametrize("min_partitions", [1, 50])
def test_files_as_people_save_them_give_the_same_rows(tmp_path, text, min_partitions):
    assert dicts(tmp_path, text, min_partitions=min_partitions) == PEOPLE


def test_a_skipped_title_is_never_silent(tmp_path):
    runtime = runtime_for()
    dicts(tmp_path, "People\n" + CLEAN, runtime)
    assert ["'People'" in note["text"] for note in runtime.report.notes] == [True]


@pytest.mark.parametrize(
    "text",
    ["Person,,Count\n" + CLEAN, "made,by,hand\n" + CLEAN, "Person,,Where\nname,age,city\nAda,old,London\n"],
)
def test_a_header_of_two_rows_needs_its_columns_named(tmp_path, text):
    with pytest.raises(InputError, match="seems to have a header of two rows"):
        dicts(tmp_path, text)
    assert dicts(tmp_path, text, columns=["name"])[0] == {"name": "Ada"}


@pytest.mark.parametrize(
    ("text", "options"),
    [("genres\nAction|Drama\nComedy|Romance\n", {"delimiter": ","}), ("genres\na;b\nc;d\n", {"columns": ["genres"]})],
)
def test_one_column_is_not_taken_for_a_title_and_a_table(tmp_path, text, options):
    with pytest.raises(InputError, match="cannot tell whether 'genres' is a title or the header"):
        dicts(tmp_path, text)
    assert dicts(tmp_path, text, **options) == [{"genres": line} for line in text.split()[1:]]


@pytest.mark.parametrize("delimiter", ["\t", "|"])
@pytest.mark.parametrize("before", [0, 3000])
def test_stray_quotes_never_merge_rows(tmp_path, delimiter, before):
    rows = [["0", "fine", "0"]] * before + [["1", '"open', "5"], ["2", "mid", "6"], ["3", 'close"', "7"]]
    text = "\n".join(map(delimiter.join, [["a", "b", "c"], *rows]))
    with pytest.raises(InputError, match=f"line {before + 2}: cannot tell whether these quotes enclose one field"):
        dicts(tmp_path, text, min_partitions=3)
    assert [list(row.values()) for row in dicts(tmp_path, text, quotes=False, min_partitions=3)] == rows
    assert len(dicts(tmp_path, text, quotes=True)) == before + 1


@pytest.mark.parametrize(
    ("source", "data", "offset"),
    [(csv_source, b"a,b\n1,caf\xe9\n", 9), (csv_source, b"\xe9,b\n1,2\n", 0), (json_lines_source, b'{"a":"\xe9"}', 6)],
)
def test_invalid_bytes_are_never_replaced(tmp_path, source, data, offset):
    with pytest.raises(InputError, match=f"f is not valid UTF-8 at byte {offset}; .* --encoding"):
        read(source(make_files(tmp_path, {"f": data}), DEFAULTS))


def test_columns_are_found_in_any_letter_case_and_under_a_wide_title(tmp_path):
    found = dicts(tmp_path, "made,by,hand\n" + CLEAN.replace("name", "NAME"), columns=["n", "Name"])
    assert found == [{"n": "1", "Name": "Ada"}, {"n": "2", "Name": "Bo"}]


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("word\nyes\nno, never\nmaybe\n", {"delimiter": "tab"}, [{"word": w} for w in ("yes", "no, never", "maybe")]),
        ("word\nyes\nno; never\nmaybe\n", {}, [{"word": word} for word in ("yes", "no; never", "maybe")]),
        (",value\n0,5\n", {}, [{"_c0": "0", "value": "5"}]),
        ("a;b\n1,5;2,5\n", {}, [{"a": "1,5", "b": "2,5"}]),
        ("1,2\n3,4\n", {"header": False, "columns": ["x", "y"]}, [{"x": "1", "y": "2"}, {"x": "3", "y": "4"}]),
        ('a\tb\n5" nail\t"Hi" she said\n', {}, [{"a": '5" nail', "b": '"Hi" she said'}]),
        ('a,b\n"",""\n', {}, [{"a": "", "b": ""}]),
        ("a,b\n" + "x" * 200_000 + ",1\n", {}, [{"a": "x" * 200_000, "b": "1"}]),
        ("a,b\n1, 2\n3, 4\n", {}, [{"a": "1", "b": " 2"}, {"a": "3", "b": " 4"}]),
        ("a, b\n1, 2\n", {"delimiter": ","}, [{"a": "1", "b": " 2"}]),
        ("a,b\n", {}, []),
        ("g\na|b\nc\nd|e|f\n", {}, [{"g": "a|b"}, {"g": "c"}, {"g": "d|e|f"}]),
        ("id,,n\n1,x,5\n", {}, [{"id": "1", "_c1": "x", "n": "5"}]),
        ("k,n\na,N/A\nb,1\nc,2\n", {}, [{"k": "a", "n": "N/A"}, {"k": "b", "n": "1"}, {"k": "c", "n": "2"}]),
        ("\n\n", {"columns": ["a"]}, []),
    ],
    ids=range(15),
)
def test_odd_but_unambiguous_files(tmp_path, text, options, rows):
    assert dicts(tmp_path, text, **options) == rows


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Cy,Oslo\n", r"f\.csv, line 5: expected 3 fields separated by ',', found 2: 'Cy,Oslo'"),
        (CLEAN + "Cy,Oslo,3,4\n", "line 5: expected 3 fields .* found 4"),
        (CLEAN + 'Cy,"Oslo,3\nDi,Rome,4\n', "line 5: a quoted field is not closed"),
        (CLEAN + 'Cy,"Oslo,3\nDi,"Rome",4\n', "line 5: a quoted field is not closed"),
        ("a,b\n1,2,3\n4,5,6\n7,8,9\n", "line 2: expected 2 fields"),
        ("a,b;c\n1,2;3\n", "cannot tell whether ',' or ';' separates"),
        (CLEAN.encode("utf-16"), "is not text in UTF-8: .* --encoding utf-16"),
        (b"PK\x03\x04\xa1", "if it is a workbook, save it as CSV"),
        ("time,heat\ns,K\n1,5\n2,6\n", "a header of two rows"),
        ("name,\nAda,1\nBo,2\n", "cannot tell whether 'name' is a title"),
        ("name\nSmith, Jo\nDoe, Al\n", "cannot tell whether 'name' is a title"),
        ('a\t"b\nc\td"\n1\t2\n', "first row: cannot tell whether these quotes"),
        ('a,b\n1,"say \\"hi\\" now"\n', "line 2: a quote is escaped by a backslash"),
        ("a,a\n1,2\n", "several columns are named 'a'"),
    ],
)
@pytest.mark.parametrize("min_partitions", [1, 50])
def test_a_bad_file_gets_a_message_that_names_the_cause(tmp_path, text, message, min_partitions):
    with pytest.raises(InputError, match=message):
        dicts(tmp_path, text, min_partitions=min_partitions)


def test_a_guard_sets_bad_rows_aside(tmp_path):
    aside = []
    runtime = runtime_for(guard=SimpleNamespace(set_aside=lambda record, _: aside.append((record, runtime.position))))
    assert dicts(tmp_path, CLEAN + "Cy\n", runtime) == PEOPLE
    assert aside == [("Cy", len(CLEAN))]


def test_a_guard_sets_aside_cells_of_another_type_and_invalid_bytes(tmp_path):
    aside = []
    runtime = runtime_for(guard=SimpleNamespace(set_aside=lambda record, _: aside.append((record, runtime.position))))
    assert dicts(tmp_path, b"k,n\na,1\nb,x\n\xe9,3\nd,4\n", runtime, schema="n int") == [{"n": 1}, {"n": 4}]
    assert aside == [(b"\xe9,3", 12), ("b,x", 8)]


def test_each_file_may_have_its_own_layout_but_not_its_own_columns(tmp_path):
    make_files(tmp_path, {"0.csv": "", "1.csv": CLEAN, "2.csv.gz": gzip.compress(b"Title\nN;Name;City\n3;Cy;Oslo\n")})
    assert read(csv_source(tmp_path, DEFAULTS)) == [*PEOPLE, {"name": "Cy", "city": "Oslo", "n": "3"}]
    make_files(tmp_path, {"3.csv": "name,town,n\nDi,Rome,4\n"})
    with pytest.raises(InputError, match=r"3\.csv has the columns .*town.*, but .*1\.csv has"):
        read(csv_source(tmp_path, DEFAULTS))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_tables_follow_the_encoding(tmp_path, encoding):
    settings = Settings({"thresher.encoding": encoding})
    make_files(tmp_path, {"f": 'clé\tn\r\n"é\r\nè"\t1\r\n'.encode(encoding)})
    assert read(csv_source(tmp_path, settings, min_partitions=9), runtime_for(settings)) == [
        {"clé": "é\r\nè", "n": "1"}
    ]


def test_columns_by_name_or_number(tmp_path):
    table = open_table(make_files(tmp_path, {"f": "id,ID,First Name,1\n1,2,3,4\n"}), DEFAULTS, header=True)
    assert [table.column(name) for name in ("ID", " first  name", "1", 1, "2")] == [1, 2, 3, 0, 1]
    for name, message in [
        ("Id", "2 columns are named"),
        ("age", "there are id, ID"),
        (0, "no column"),
        (5, "no column"),
    ]:
        with pytest.raises(UsageError, match=message):
            table.column(name)


CELLS = st.text(alphabet='a,"\n\r é;', max_size=5)


@given(
    st.lists(st.tuples(CELLS, CELLS).map(list), max_size=8), st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"])
)
def test_a_split_never_cuts_a_quoted_line_break(folder, rows, delimiter, end):
    text = end.join(format_rows([["x", "y"], *rows], delimiter))
    assert list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))[1:] == rows
    path = make_files(folder, {"f": text}) / "f"
    for count in (1, 2, 3, 7, len(text)):
        assert read(open_table(path, DEFAULTS, min_partitions=count, delimiter=delimiter, header=True).rows) == rows


@given(st.text('"", ,a\n\r', max_size=200), st.booleans(), st.booleans(), st.integers(3, 70))
def test_the_scan_for_splits_sees_the_rows_that_a_reader_sees(text, spaced, marked, block):
    data = ("\ufeff" * marked + text).encode()
    splitter = Splitter(separator=b", " if spaced else b",", strip_bom=True)
    splitter.space()[: len(data)] = data
    for count in (len(data), 0):
        splitter.advance(count)
    starts = splitter.offsets(splitter.take()).tolist()[1:]
    finder = RowFinder(",", spaced, True, range(len(data)))
    for at in range(0, len(data), block):
        finder.feed(data[at : at + block])
    # Until the next block, a CR may be half of a CRLF.
    expected = [start for start in starts if start % block or data[start - 1] == 10]
    assert [start for start in finder.starts if start < len(data)] == expected


def test_a_large_table_is_split(tmp_path):
    rows = [[str(number), f'said "hi"\n{number},0'] for number in range(40_000)]
    make_files(tmp_path, {"f": "\n".join(format_rows(rows, ","))})
    table = open_table(tmp_path, DEFAULTS, min_partitions=5, header=False)
    assert table.rows.num_partitions == 5
    assert read(table.rows) == rows


def test_json_lines(tmp_path):
    make_files(tmp_path, {"f": '\ufeff{"a": 1}\r\n\r\n  {"a": [2, "é"]} \r\n'})
    assert read(json_lines_source(tmp_path, DEFAULTS, min_partitions=9)) == [{"a": 1}, {"a": [2, "é"]}]


@pytest.mark.parametrize("line", ['{"a": ', "[1]", "{} {}", "[" * 100_000], ids=["cut", "array", "two", "deep"])
def test_a_bad_json_line_is_named(tmp_path, line):
    with pytest.raises(InputError, match="f, line 3: expected one JSON object on each line"):
        read(json_lines_source(make_files(tmp_path, {"f": "{}\n\n" + line}), DEFAULTS, min_partitions=3))


def test_each_parquet_row_group_is_read_once(tmp_path, monkeypatch):
    import pyarrow.parquet

    from thresher._formats.parquet import reading

    rows = [{"n": number, "text": str(number)} for number in range(1000)]
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "f", row_group_size=70)
    monkeypatch.setattr(reading, "PARQUET", reading.PARQUET._replace(min_split=1))
    for count in (1, 4, 40):
        assert read(parquet_source(tmp_path, DEFAULTS, min_partitions=count)) == rows
    assert read(parquet_source(tmp_path, DEFAULTS, columns=["n"]))[:1] == [{"n": 0}]
    with pytest.raises(InputError, match="no column 'x'; there are n, text"):
        read(parquet_source(tmp_path, DEFAULTS, columns=["x"]))
    with pytest.raises(InputError, match="g as Parquet"):
        read(parquet_source(make_files(tmp_path, {"g": "text"}), DEFAULTS))


@pytest.mark.parametrize(("delimiter", "other"), [(",", ";"), (",", "\t"), (",", "|"), (";", ","), ("\t", ",")])
def test_the_lines_of_a_quoted_field_do_not_outvote_the_rows(tmp_path, delimiter, other):
    rows = [{"id": str(n), "text": "\n".join(f"left{n}{other}right" for _ in range(4)) + "\nend"} for n in range(5)]
    lines = format_rows([["id", "text"], *(list(row.values()) for row in rows)], delimiter)
    assert read(csv_source(make_files(tmp_path, {"f": "\n".join(lines)}), DEFAULTS)) == rows
