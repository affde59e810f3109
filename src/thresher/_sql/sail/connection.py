"""The client's session with Sail. Every request passes through here, to be checked and to be put in the history."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

import grpc
import pyarrow
from pyspark.sql.connect.client import ChannelBuilder, SparkConnectClient
from pyspark.sql.connect.session import SparkSession as ClientSession

from thresher._callers import call_site
from thresher._sql.sail import checks, plans
from thresher._sql.sail.server import Server
from thresher.errors import JobFailed

if TYPE_CHECKING:
    from thresher._sql.session import SparkSession

# The client logs every error that it also raises.
logging.getLogger("pyspark.sql.connect.logging").disabled = True


class _Channel(ChannelBuilder):  # type: ignore[misc]
    host = "localhost"

    def __init__(self, address: str) -> None:
        options = {"max_send_message_length": -1, "max_receive_message_length": -1, "enable_http_proxy": 0}
        named = [(f"grpc.{name}", value) for name, value in options.items()]
        super().__init__([*named, ("grpc.default_authority", self.host)])
        self._address = address

    def toChannel(self) -> Any:
        return self._insecure_channel(self._address)


class _Client(SparkConnectClient):  # type: ignore[misc]
    def __init__(self, connection: Connection) -> None:
        super().__init__(_Channel(connection.server.connect()), "thresher", use_reattachable_execute=False)
        self.set_retry_policies([])  # a connection within one machine fails only when Sail has died
        self._connection = connection
        self._functions: list[Any] = []

    def _set_relation_in_plan(self, plan: Any, relation: Any) -> None:
        plan.root.CopyFrom(checks.mended(relation))

    def _set_command_in_plan(self, plan: Any, command: Any) -> None:
        plan.command.CopyFrom(checks.mended(command))

    def register_udf(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        self._functions.append(function)  # which keeps the broadcasts that it reads
        return super().register_udf(function, *args, **kwargs)

    def _execute_and_fetch_as_iterator(self, req: Any, *args: Any, **kwargs: Any) -> Iterator[Any]:
        self._connection.server.prepare()
        sc = self._connection.owner.sparkContext
        sc._check_running()
        is_query = req.plan.HasField("root") and not req.plan.root.HasField("catalog")
        job: Any = (
            sc._driver.outside_job("SQL query", call_site(), sc._thread.properties) if is_query else nullcontext({})
        )
        with job as counters:
            for response in super()._execute_and_fetch_as_iterator(req, *args, **kwargs):
                if isinstance(response, pyarrow.RecordBatch):
                    counters["output_records"] = counters.get("output_records", 0) + len(response)
                yield response

    def _handle_rpc_error(self, rpc_error: Any) -> None:
        if rpc_error.code() == grpc.StatusCode.UNAVAILABLE and (death := self._connection.server.death()):
            raise JobFailed(f"the query failed, as Sail {death}") from None
        if "Resources exhausted" in (details := rpc_error.details() or ""):
            raise JobFailed(f"the query needs more memory than --memory gives it: {details}") from None
        super()._handle_rpc_error(rpc_error)

    def _fetch_enriched_error(self, info: Any) -> None:
        """Sail has nothing to add."""

    def _display_server_stack_trace(self) -> bool:
        return False

    def _on_exit(self) -> None:
        """Sail ends with the driver."""


class Connection(ClientSession):  # type: ignore[misc]
    def __init__(self, owner: SparkSession, server: Server) -> None:
        self.owner, self.server = owner, server
        self._client = _Client(self)
        self._session_id = self._client._session_id
        self.release_session_on_close = False
        # The plans of views, by name. They keep the files that the views read.
        self.views: dict[str, Any] = {}
        ClientSession._default_session = ClientSession._active_session.session = self

    def batches(self, plan: Any) -> Iterator[Any]:
        """The rows of a query, as pyarrow tables."""
        found = self._client.to_table_as_iterator(plan.to_proto(self._client), plan.observations)
        return (table for table in found if isinstance(table, pyarrow.Table))

    def sql(self, sqlQuery: str, *args: Any, **kwargs: Any) -> Any:
        frame = super().sql(sqlQuery, *args, **kwargs)
        frame._plan.keeps = [*self.views.values(), *kwargs.values()]
        if checks.makes_view(sqlQuery):
            self.views[sqlQuery] = frame._plan
        return frame

    def range(self, start: int, end: int | None = None, step: int = 1, numPartitions: int | None = None) -> Any:
        numbers = super().range(start, end, step)
        if numPartitions:
            numbers._plan = plans.Layout(numbers._plan, numPartitions, None, True)
        return numbers

    def table(self, tableName: str) -> Any:
        return self.sql(f"SELECT * FROM {tableName}") if checks.is_name(tableName) else super().table(tableName)

    def declare_table(self, name: str, frame: Any) -> None:
        frame.createOrReplaceTempView(hidden := name.replace(".", "__"))
        if hidden != name:
            self.sql(f"CREATE OR REPLACE VIEW {name} AS SELECT * FROM {hidden}")

    def drop_table(self, name: str) -> None:
        if (hidden := name.replace(".", "__")) != name:
            self.sql(f"DROP VIEW {name}")
        self.catalog.dropTempView(hidden)
        self.views.pop(hidden, None)
