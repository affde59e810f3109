"""Input from web servers."""

import functools
import gzip
import http.server

import pytest
from support.storage import DEFAULTS, make_files, read
from support.web import answering, ranged, serving

from thresher._formats.csv.reading import csv_source
from thresher._formats.text import text_source
from thresher._storage import list_files, retries
from thresher._storage.locations import locate_all
from thresher.errors import InputError

LINES = [f"line {number}" for number in range(60_000)]
TEXT = "\n".join(LINES).encode()


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(retries, "FIRST_PAUSE_SECONDS", 0.001)


@pytest.fixture
def site(tmp_path):
    """Python's own web server, which ignores ranges."""
    with serving(functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)) as url:
        yield url


def test_files_on_a_server_that_ignores_ranges(site, tmp_path):
    make_files(tmp_path, {"a.txt": TEXT, "b.csv.gz": gzip.compress(b"x,y\n1,2\n"), "c.html": "<p>", "empty": ""})
    assert read(text_source(f"{site}/a.txt", DEFAULTS, min_partitions=3)) == LINES
    assert read(csv_source(f"{site}/b.csv.gz?signature=a,b", DEFAULTS)) == [{"x": "1", "y": "2"}]
    assert read(text_source(f"{site}/c.html?a=1,2,{site}/empty", DEFAULTS)) == ["<p>"]
    with pytest.raises(InputError, match=r"missing\?\*\*\* does not exist"):
        list_files(f"{site}/missing?signature=secret", DEFAULTS)


@pytest.mark.parametrize("path", ["/logs", "/logs/", "/", "", "/site/"])
def test_a_folders_page_is_not_data(site, tmp_path, path):
    make_files(tmp_path, {"logs/a": "x", "site/index.html": "<p>"})
    with pytest.raises(InputError, match="it is a folder's index page"):
        list_files(site + path, DEFAULTS)


def test_a_comma_in_a_query_is_part_of_it():
    urls = ["https://a/x?f=1,2&g=/b/", "http://b/y?,", "s3://c/d", "/e"]
    assert locate_all(",".join(urls)) == urls


@pytest.mark.parametrize(("status", "tries"), [(401, 1), (403, 1), (400, 1), (429, 4), (503, 4)])
def test_a_refusal_is_reported_as_what_it_is(status, tries):
    asked = []
    with serving(answering(lambda request: asked.append(request) or (status, {}, b"no"))) as url:
        with pytest.raises(InputError, match=rf"cannot read {url}/f\?\*\*\*: the server answered {status}") as raised:
            list_files(f"{url}/f?s=hidden", DEFAULTS)
        assert (len(asked), "hidden" in str(raised.value)) == (tries, False)


def test_a_read_outlasts_busy_spells_and_broken_answers():
    count = 0

    def answer(request):
        nonlocal count
        count += 1
        status, headers, body = ranged(request, TEXT, ETag="1")
        if count % 3 == 0:
            return 503, {}, b""
        if len(body) > 300_000:
            return status, {**headers, "Content-Length": len(body), "Connection": "close"}, body[:299_000]
        return status, headers, body

    with serving(answering(answer)) as url:
        assert read(text_source(f"{url}/f", DEFAULTS, min_partitions=2)) == LINES


def test_an_answer_of_no_stated_length():
    with serving(answering(lambda _: (200, {"Content-Length": None, "Connection": "close"}, TEXT))) as url:
        assert read(text_source(f"{url}/export/", DEFAULTS, min_partitions=2)) == LINES


def test_a_file_that_changes_is_named_and_one_that_grows_is_not():
    data = TEXT
    with serving(answering(lambda request: ranged(request, data, ETag=hash(data)))) as url:
        source = text_source(f"{url}/f", DEFAULTS, min_partitions=2)
        assert read(source) == LINES
        data = TEXT + b"0\nmore"
        assert read(source) == LINES
        for data in TEXT.replace(b"line 777", b"LINE 777"), TEXT[:9], b"new " + TEXT:  # noqa: B007
            with pytest.raises(InputError, match=f"{url}/f: it has (been replaced|become shorter)"):
                read(source)
