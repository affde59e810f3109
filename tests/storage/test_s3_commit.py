"""Commits to an S3 that throttles, loses answers, or allows only what a usual policy does."""

import random
import threading
import time
from collections import Counter

import pytest
from support.gateway import Gateway
from support.storage import DOOMED, NEW, OLD, commit_files, upload

from thresher._storage.commit import Existing, PartFile, WriteFailed
from thresher._storage.factory import store_of
from thresher._storage.remote import s3_commit

pytestmark = pytest.mark.cluster

SUCCESS = {"_SUCCESS": b""}


@pytest.fixture
def slept(monkeypatch):
    """Pauses take no time. For each thread, how long they would have taken."""
    seconds = Counter()
    monkeypatch.setattr(time, "sleep", lambda pause: seconds.update({threading.get_ident(): pause}))
    return seconds


@pytest.mark.parametrize("status", [500, 503])
def test_a_minute_of_errors_at_the_commit_costs_only_time(s3, slept, status):
    def outage(request):
        return status if request.method == "POST" and "uploadId" in request.path and slept.total() < 60 else None

    with Gateway(s3.endpoint, outage) as gateway:
        commit_files(url := s3.fresh_url(), {"part": b"finished"}, gateway.settings())
    assert slept.total() >= 60 and s3.read_folder(url) == {"part": b"finished"} | SUCCESS


@pytest.mark.parametrize("existing", [Existing.REFUSE, Existing.REPLACE])
def test_the_answer_to_any_request_may_be_lost(s3, slept, existing):
    def lose_the_first(request):
        seen[request] += 1
        return 500 if seen[request] == 1 else None

    def once_complete(request):
        """As AWS may answer, where the tests' server is more forgiving."""
        return 404 if request.method == "POST" and "uploadId" in request.path and seen[request] else None

    seen, url = Counter(), s3.fresh_url()
    if existing is Existing.REPLACE:
        commit_files(url, OLD)
    with Gateway(s3.endpoint, once_complete, lose_the_first) as gateway:
        commit_files(url, NEW, gateway.settings(), existing)
    assert s3.read_folder(url) == NEW | SUCCESS and not s3.unfinished_uploads(url)


def test_no_upload_is_left_where_uploads_may_not_be_listed(s3):
    def policy(request):
        return 403 if request.method == "GET" and "uploads" in request.path else None

    url = s3.fresh_url()
    with Gateway(s3.endpoint, policy) as gateway:
        settings = gateway.settings()
        failed = store_of(url, settings).commit(url, settings)
        failed.begin(Existing.REFUSE, print)
        upload(failed, "part", b"of a job that fails")
        assert s3.unfinished_uploads(url)
        failed.discard()
        assert not s3.unfinished_uploads(url) and not s3.read_folder(url)
        commit_files(url, DOOMED, settings)
    assert s3.read_folder(url) == DOOMED | SUCCESS and not s3.unfinished_uploads(url)


def test_parts_are_of_one_size_however_they_are_written_or_copied(s3, monkeypatch):
    data, url = random.Random(0).randbytes(11 << 20), s3.fresh_url()
    commit_files(url, {"part": b"old"})
    monkeypatch.setattr(s3_commit, "_COPY_BYTES", 6 << 20)
    with Gateway(s3.endpoint) as gateway:
        settings = gateway.settings(multipart_size="5M")
        commit = store_of(url, settings).commit(url, settings)
        commit.begin(Existing.REPLACE, print)
        with PartFile(commit, "part") as part:
            for start in range(0, len(data), 700_001):
                part.write(data[start : start + 700_001])
            commit.publish([("part", part.finish())], True)

        monkeypatch.setattr(s3_commit, "_MOST_PARTS", 0)
        with pytest.raises(WriteFailed, match=r"raise fs\.s3a\.multipart\.size"):
            upload(commit, "part", b"x")
        commit.discard()
    assert [request.size >> 20 for request in gateway.requests if "partNumber" in request.path] == [5, 5, 1, 0, 0]
    assert s3.read_folder(url) == {"part": data} | SUCCESS
