"""What S3A's settings make of our requests, as a server sees them."""

import base64
import os
import re
from urllib.parse import parse_qs

import pytest
from support.web import answering, serving

from thresher._settings import Settings
from thresher._storage import retries
from thresher._storage.factory import store_of
from thresher.errors import UsageError

KEYS = {"fs.s3a.access.key": "GIVEN", "fs.s3a.secret.key": "secret"}
PROVIDER = "fs.s3a.aws.credentials.provider"
SIMPLE, ANONYMOUS = (f"org.apache.hadoop.fs.s3a.{name}AWSCredentialsProvider" for name in ("Simple", "Anonymous"))
ROLE = b"""<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>ROLE</AccessKeyId>
    <SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
    </Credentials></AssumeRoleResult></AssumeRoleResponse>"""


class Server:
    def __init__(self):
        self.requests, self.failures = [], []

    def answer(self, request):
        self.requests.append((request.command, request.headers, request.body))
        if self.failures:
            return self.failures.pop(), {}, b""
        return 200, {}, ROLE if b"AssumeRole" in request.body else b"<Result/>" * (request.command == "POST")

    def store(self, values, scheme="s3a"):
        values = {"fs.s3a.endpoint": self.url, "fs.s3a.assumed.role.sts.endpoint": self.url, **values}
        return store_of(f"{scheme}://bucket/", Settings.for_program(values))

    def headers(self, values, operation="put_object", scheme="s3a"):
        self.store(values, scheme).call(operation, f"{scheme}://bucket/part")
        return self.requests[-1][1]


@pytest.fixture
def server(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    for name in "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG":
        monkeypatch.setenv(name, os.devnull)
    monkeypatch.setattr(retries, "FIRST_PAUSE_SECONDS", 1e-9)
    server = Server()
    with serving(answering(server.answer)) as server.url:
        yield server


def signer(headers):
    return (found := re.search(r"Credential=(\w+)", headers.get("Authorization", ""))) and found[1]


@pytest.mark.parametrize(
    ("values", "scheme", "key"),
    [
        ({**KEYS, PROVIDER: f"{SIMPLE},\n {ANONYMOUS}"}, "s3a", "GIVEN"),
        ({**KEYS, PROVIDER: f"{ANONYMOUS},{SIMPLE}"}, "s3a", None),
        ({PROVIDER: f"{SIMPLE},{ANONYMOUS}"}, "s3a", None),
        ({**KEYS, "fs.s3a.bucket.bucket.access.key": "OWN", "fs.s3a.bucket.other.access.key": "NO"}, "s3", "OWN"),
        ({"spark.hadoop.fs.s3n.awsAccessKeyId": "OLD", "fs.s3n.awsSecretAccessKey": "s", **KEYS}, "s3n", "OLD"),
        ({"fs.s3n.awsAccessKeyId": "OLD", "fs.s3n.awsSecretAccessKey": "s", **KEYS}, "s3a", "GIVEN"),
    ],
)
def test_who_signs(server, values, scheme, key):
    assert signer(server.headers(values, scheme=scheme)) == key


def test_the_environment_comes_where_the_list_puts_it(server, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ENV")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "s")
    listed = f"com.amazonaws.auth.EnvironmentVariableCredentialsProvider,{SIMPLE}"
    assert [signer(server.headers(values)) for values in ({}, KEYS, {**KEYS, PROVIDER: listed})] == [
        "ENV",
        "GIVEN",
        "ENV",
    ]


def test_a_role_is_assumed(server):
    role = {"arn": "arn:aws:iam::123456789012:role/reader", "session.duration": "20m", "external.id": "outside"}
    values = {f"fs.s3a.assumed.role.{name}": value for name, value in role.items()}
    values[PROVIDER] = "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"
    assert signer(server.headers(KEYS | values)) == "ROLE"
    _, headers, body = server.requests[0]
    asked = parse_qs(body.decode())
    assert signer(headers) == "GIVEN"
    assert [asked[name][0] for name in ("RoleArn", "DurationSeconds", "ExternalId")] == [role["arn"], "1200", "outside"]


def test_encryption_and_an_acl_from_core_site_xml(server, tmp_path, monkeypatch):
    site = {**KEYS, "fs.s3a.server-side-encryption-algorithm": "SSE-KMS", "fs.s3a.encryption.key": "alias/mine"}
    site |= {"fs.s3a.acl.default": "BucketOwnerFullControl", "fs.s3a.create.storage.class": "intelligent_tiering"}
    body = "".join(f"<property name='{name}' value='{value}'/>" for name, value in site.items())
    (tmp_path / "core-site.xml").write_text(f"<configuration>{body}</configuration>")
    monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))
    names = "server-side-encryption", "server-side-encryption-aws-kms-key-id", "acl", "storage-class"
    for operation in "put_object", "create_multipart_upload":
        sent = [server.headers({}, operation)[f"x-amz-{name}"] for name in names]
        assert sent == ["aws:kms", "alias/mine", "bucket-owner-full-control", "INTELLIGENT_TIERING"]
    assert "x-amz-server-side-encryption" not in server.headers({}, "get_object")


def test_a_customers_key_goes_with_reads_too(server):
    key = base64.b64encode(bytes(range(32))).decode()
    values = {**KEYS, "fs.s3a.encryption.algorithm": "SSE-C", "fs.s3a.encryption.key": key}
    for operation in "put_object", "get_object", "head_object":
        assert server.headers(values, operation)["x-amz-server-side-encryption-customer-key"] == key


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("encryption.algorithm", "CSE-KMS"),
        ("bucket.bucket.encryption.algorithm", "CSE-CUSTOM"),
        ("acl.default", "Everyone"),
        ("aws.credentials.provider", "com.example.Vault"),
        ("bucket.bucket.delegation.token.binding", "com.example.Binding"),
        ("security.credential.provider.path", "jceks://file/keys"),
    ],
)
def test_what_cannot_be_obeyed_is_refused_before_any_request(server, name, value):
    with pytest.raises(UsageError, match=f"fs.s3a.{name.removeprefix('bucket.bucket.')}.* not supported"):
        server.store({**KEYS, f"fs.s3a.{name}": value})
    assert not server.requests


@pytest.mark.parametrize(("status", "retried"), [(503, 20), (500, 7), (403, 0)])
def test_a_request_is_retried_as_often_as_s3a_retries_it(server, status, retried):
    server.failures = [status] * (2 * retried + 1)
    with pytest.raises(OSError, match=str(status)):
        server.headers(KEYS)
    server.headers(KEYS)
    assert len(server.requests) == 2 * (retried + 1)


def test_the_pauses_add_up_to_minutes():
    backoff = retries.Backoff()
    assert sum(backoff.pause(retries.Transient(), failures) for failures in range(1, 8)) > 60
    assert sum(backoff.pause(retries.Throttled(), failures) for failures in range(1, 21)) > 600
