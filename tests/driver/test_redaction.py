"""No secret reaches an event log or an error."""

import pytest
from support import thresher
from support.storage import read_folder

from thresher._redaction import Redactor, hide_secrets, redact
from thresher.errors import InputError


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("cannot read ftp://me:p4ss@host/a: no", "cannot read ftp://me:***@host/a: no"),
        ("s3a://KEY:se/cr+et@bucket/a", "s3a://KEY:***@bucket/a"),
        ("ftp://me:p@ss@host/a@b", "ftp://me:***@host/a@b"),
        ("https://t0ken@host/a", "https://***@host/a"),
        ("https://host/a.gz?sig=abc&x=1", "https://host/a.gz?***"),
        ("https://host/a.gz?t0ken", "https://host/a.gz?***"),
        ("hdfs://host:8020/mail/me@example.org/part-?", "hdfs://host:8020/mail/me@example.org/part-?"),
    ],
)
def test_secrets_in_urls_are_hidden(text, shown):
    assert redact(text) == shown


@pytest.mark.parametrize(
    "shown",
    [
        "jdbc:sqlserver://db:1433;user=me;password=***;encrypt=true",
        "jdbc:oracle:thin:me/***@db:1521",
        "Driver={x};UID=me;PWD=***",
        "-Xmx1g -Djavax.net.ssl.keyStorePassword=*** -Dother=1",
        "sv=2024-01-01&sp=r&sig=***&se=1",
        "Max retries exceeded with url: /a?X-Amz-Credential=***&X-Amz-Signature=***",
        "AccountName=a;AccountKey=***;EndpointSuffix=b",
        'PlainLoginModule required username="me" password="***";',
        "{'user': 'me', 'api_key': '***'}",
        "./map.py --db-password *** --verbose",
        "curl -H 'Authorization: Basic ***' host",
        "-----BEGIN RSA PRIVATE KEY-----***-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_inside_text_are_hidden(shown):
    text = shown.replace("***", "aB3&+x/9%2Fz==")
    assert hide_secrets(text) == str(InputError(text)) == hide_secrets(shown) == shown
    assert "aB3" not in Redactor().settings({"any": text})["any"]


@pytest.mark.parametrize(
    "text",
    [
        "rdd.map(lambda token: token.lower()).filter(lambda token: token == 'the')",
        "token = line.split()[0]",
        "The record was {'token': 'the', 'url': 'http://host/search?q=1'}",
        "sorted(pairs, key=len); design=1",
    ],
)
def test_code_and_records_are_left_readable(text):
    assert hide_secrets(text) == text


def test_a_long_text_of_near_misses_is_searched_to_its_end():
    for piece in "password", "-a", "--key.", "token='", "secret={", "a://":
        assert hide_secrets(piece * 20_000 + "\n pwd=x").endswith("pwd=***")


def test_no_secret_is_stored_or_printed(tmp_path):
    (tmp_path / "job.py").write_text(
        """if True:
        from pyspark import SparkContext
        sc = SparkContext("local[1]")
        print(sc.getConf().toDebugString())
        sc.setJobDescription("loading jdbc:x;password=" + "hush" + "-a")
        sc.setLocalProperty("mine.url", "https://host/a?s=" + "hush" + "-b")
        plain = sc.getConf().get("spark.db.password") + " " + sc.getConf().get("spark.mine.pin") + " ssn-123"
        piped = sc.parallelize([1], 1).pipe("env TOKEN=" + "hush" + "-c cat")
        piped.map(lambda _: open("said", "w").write(plain)).count()
        try:
            sc.parallelize([1], 1).map(lambda _: {}[plain]).count()
        except Exception:
            sc.addFile("http://127.0.0.1:99999/a?x=1,2&sig=" + "hush" + "-d")"""
    )
    settings = {
        "spark.db.password": "hush-e",
        "spark.mine.pin": "hush-f",
        "spark.redaction.regex": "(?i)password|[.]pin",
        "spark.redaction.string.regex": r"ssn-\d+",
        "spark.driver.extraJavaOptions": "-Da.keyStorePassword=hush g",
        "thresher.history.dir": tmp_path / "history",
    }
    done = thresher("submit", *(f"-D{name}={value}" for name, value in settings.items()), "job.py", cwd=tmp_path)
    logged = b"".join(read_folder(tmp_path / "history").values()).decode()
    assert (tmp_path / "said").read_text() == "hush-e hush-f ssn-123"
    assert "KeyError: '*** *** ***'" in logged
    assert "cannot read http://127.0.0.1:99999/a?***" in done.stderr
    assert not [text for text in (logged, done.stdout, done.stderr) if "hush-" in text or "hush g" in text]
