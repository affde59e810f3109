"""A worker: one process that runs one attempt at a time."""

import gc
import importlib
import os
import pickle
import resource
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial

from thresher import _core, _forks
from thresher._plan import runtime as running
from thresher._plan.computing import Computation
from thresher._plan.runtime import Runtime
from thresher._plan.stages import Recipe
from thresher._plan.stored import Store
from thresher._records import pickling
from thresher._records.report import Report
from thresher._settings import Settings
from thresher._shuffle.fetch import FetchFailed, Location
from thresher._shuffle.outputs import Selection, Stored
from thresher._shuffle.workspace import Workspace
from thresher._standard_streams import WorkerStreams
from thresher._task import failures, heartbeat, nodes, runs, skipping
from thresher._task.messages import Assignment, Beat, Context, Delivery, Failure, Result, SideFile
from thresher._task.outbox import Outbox
from thresher._task.sampling import Sampler

# A stage is a chain of generators, several per operation, and a loop can make it thousands of operations long.
# Linux leaves 128 MiB for the main thread's stack to grow into, whatever the limit was when the process began.
_STACK_BYTES = 120 << 20
_RECURSION_LIMIT = 50_000
_MAX_POOL_BYTES = 256 << 20


class Worker:
    """Takes over the process that makes it. For each assignment call `accept`, and then `run` on the main thread.

    Unless it is `reusable`, `run` is for a forked child to call; see `isolation`.
    """

    def __init__(self, here: nodes.WorkerNode, slot: int, send: Callable[[Beat | Delivery], None]) -> None:
        """`send` is called from two threads."""
        self._node = nodes.current = here
        self._slot = slot
        self._files_folder = nodes.files_folder(here.folder)
        self._send = send
        self._pid = 0  # of the process that runs attempts
        self._scopes: Sequence[bytes] = ()
        self._settings = Settings()
        self._context: Context | None = None  # while it has yet to be entered
        self._own_paths = list(sys.path)
        self._setups_done: set[bytes] = set()
        self._programs: dict[int, bytes] = {}
        self._mark: memoryview[int] | None = None
        # What a task may change, and the next must find as it was.
        self._streams, self._umask, self._folder = WorkerStreams(), os.umask(0o077), nodes.working_folder() or os.sep
        os.umask(self._umask)
        self._files: Sequence[SideFile] = ()
        _tune_interpreter()

    @property
    def reusable(self) -> bool:
        return self._settings.reuse_workers

    def accept(self, assignment: Assignment) -> None:
        """Keeps what later assignments will not repeat. It runs none of the user's code."""
        if assignment.context:
            self._context = assignment.context
            self._settings = Settings(assignment.context.settings, assignment.context.hadoop)
        if assignment.forget is not None:
            del self._programs[assignment.forget]
        if assignment.program:
            self._programs[assignment.stage] = assignment.program
        if self._context:
            with suppress(Exception):  # `run` tries again, and reports it
                self._enter(self._context)

    def run(self, assignment: Assignment) -> Result:
        """Whatever the task raises becomes part of the result."""
        if self._pid != os.getpid():
            self._pid = os.getpid()
            self._sampler = Sampler()
            release_buffers = partial(_core.set_pool_limit, 0)  # each task sets the limit anew
            threading.Thread(
                target=heartbeat.beat_forever, args=(self._send, release_buffers, self._sampler), daemon=True
            ).start()
        here, report = self._node, Report()
        workspace = Workspace(here.memory, here.folder, assignment.output, here.fetcher, report)
        _forks.begin_attempt()
        runs.current = run = runs.Run(assignment, report)
        running.current = self._runtime(assignment, workspace, 0)
        self._sampler.begin_task()
        failure, stored, outbox = None, None, Outbox(assignment.attempt, self._send)
        selections: Mapping[int, Sequence[Selection]] = {}
        files_were_there = False
        try:
            if self._context:
                self._enter(self._context)
            self._restore_files()
            files_were_there = True
            _core.set_pool_limit(min(workspace.limit, _MAX_POOL_BYTES))
            recipes, selections = pickle.loads(assignment.task)
            stored = self._compute(assignment, recipes, selections, run, outbox)
        except FetchFailed as error:
            lost = [error.location, *self._missing(selections)]
            failure = Failure(f"{error.location.name} could not be read: {error.reason}", lost=lost)
        except BaseException as error:
            _end_if_forked(error)
            failure = failures.describe(error, running.current.split, here.folder)
            if files_were_there and (gone := self._absent_files()):  # the likely cause, and not the task's fault
                failure = Failure(f"{gone[0].name} was deleted", lost=[Location(nodes.DRIVER, gone[0].distributed)])
        _end_if_forked(None)
        guard = running.current.guard
        if failure:
            running.current.raised.clear()
        # Cycles may hold columns, whose size the collector cannot see, and after a failure, spill files and commands.
        gc.collect(2 if failure else 1)
        running.current = runs.current = None
        _forks.end_attempt()
        pickling.forget_classes()
        self._restore_process()
        return Result(
            assignment.attempt,
            failure,
            stored,
            run.begun,
            () if failure else outbox.blocks,
            outbox.is_streamed,
            () if failure else outbox.accumulators,
            dict(report.counters),
            dict(report.user_counters),
            report.notes,
            guard.skipped if isinstance(guard, skipping.Skipper) else [],
            report.status,
            side_files=report.side_files,
            samples=self._sampler.take(),
            shares=[(*key, one.lifted, one.records, one.reason) for key, one in report.shares.items() if one.records],
        )

    def _runtime(self, assignment: Assignment, workspace: Workspace, offset: int) -> Runtime:
        return Runtime(
            self._settings,
            workspace,
            stage=assignment.stage,
            partition=assignment.partitions[offset],
            attempt=assignment.number,
            attempt_id=assignment.attempt + offset,
            properties=assignment.properties,
            files=self._files_folder,
        )

    def _compute(
        self,
        assignment: Assignment,
        recipes: Sequence[Recipe],
        selections: Mapping[int, Sequence[Selection]],
        run: runs.Run,
        outbox: Outbox,
    ) -> Stored | None:
        """Each partition in turn, which finds the process as it would if it had a task of its own."""
        runtime = running.current
        assert runtime
        computation = Computation(self._programs[assignment.stage], selections)
        store: Store | None = computation.sink.load()(runtime.workspace) if assignment.stores else None
        stored = None
        with store or nullcontext():
            for offset, recipe in enumerate(each for each in recipes for _ in each.partitions):
                if not run.begin_next():
                    break
                if offset:
                    self._restore_process()
                    self._restore_files()
                    running.current = runtime = self._runtime(assignment, runtime.workspace, offset)
                if self._settings.skip_bad_records:
                    self._mark = self._mark or skipping.open_mark(self._node.folder, self._slot)
                    runtime.guard = skipping.Skipper(runtime, self._mark, assignment.poison or {})
                try:
                    with self._scoped(runtime) if self._scopes else nullcontext():
                        outcome = (store or computation.sink.load())(computation.chunks(recipe, runtime), runtime)
                        if not store:
                            outbox.add_result(runtime.partition, outcome)
                        elif runtime.partition == assignment.partitions[-1]:
                            stored = store.finish()  # before a scope that ends the process closes every file
                finally:
                    for raised in filter(failures.is_fatal, runtime.raised):
                        raise raised
                _end_if_forked(None)
                outbox.add_accumulators(runtime.accumulators)
            return stored or (store.finish() if store else None)

    @contextmanager
    def _scoped(self, runtime: Runtime) -> Iterator[None]:
        with ExitStack() as scopes:
            for scope in self._scopes:
                scopes.enter_context(pickle.loads(scope)(runtime))
            scopes.push(lambda kind, error, _: _end_if_forked(error))  # before any scope cleans up
            yield

    def _restore_process(self) -> None:
        self._streams.restore()
        os.umask(self._umask)
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)

    def _enter(self, context: Context) -> None:
        if context.environ is not None:
            nodes.set_environment(context.environ)
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # a slot is one core
        extra = self._settings.executor_env
        os.environ.update(extra, PYTHONHASHSEED="0")
        self._folder, self._files, self._scopes = context.cwd or self._folder, context.files, context.scopes
        paths = [path for path in extra.get("PYTHONPATH", "").split(os.pathsep) if path]
        for file in context.files:
            if file.importable:
                paths.insert(0, nodes.import_root(nodes.installed_path(file, self._node.folder)))
        sys.path[:] = dict.fromkeys([*paths, *context.paths, *self._own_paths])
        importlib.invalidate_caches()
        for setup in context.setups:
            if setup not in self._setups_done:
                pickle.loads(setup)()
                self._setups_done.add(setup)
        self._context = None

    def _restore_files(self) -> None:
        """Enters the job's working folder, and installs the side files that are not there, or no longer are."""
        with suppress(FileNotFoundError):  # it has been deleted, which matters only to a task that uses it
            os.chdir(self._folder)
        for file in self._absent_files():
            try:
                nodes.install(file, self._node.folder, self._node.obtain)
            except FileNotFoundError:
                raise FetchFailed(Location(nodes.DRIVER, file.distributed), f"{file.name} is gone") from None
            importlib.invalidate_caches()

    def _absent_files(self) -> list[SideFile]:
        return [file for file in self._files if not nodes.is_installed(file, self._node.folder)]

    def _missing(self, selections: Mapping[int, Sequence[Selection]]) -> list[Location]:
        """The task's other inputs that are gone from this node, so that they are all remade in one round."""
        node, folder = self._node.node, self._node.folder
        locations = dict.fromkeys(at for each in selections.values() for selection in each for at, _ in selection.files)
        return [at for at in locations if at.node == node and not os.path.exists(os.path.join(folder, at.name))]


def _end_if_forked(error: BaseException | None) -> None:
    """A child that the task has forked must not report as if it were the worker. It ends as a program would."""
    if _forks.is_stray():
        status = error.code if isinstance(error, SystemExit) else error and failures.user_traceback(error)
        try:
            if not isinstance(status, int | None):
                print(status, file=sys.stderr)
        finally:
            os._exit(status if isinstance(status, int) else int(status is not None))


def _tune_interpreter() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_STACK)
    if soft != resource.RLIM_INFINITY and soft < _STACK_BYTES:
        with suppress(ValueError):  # a system with a lower ceiling
            resource.setrlimit(resource.RLIMIT_STACK, (_STACK_BYTES, hard))
            soft = _STACK_BYTES
    stack = _STACK_BYTES if soft == resource.RLIM_INFINITY else min(soft, _STACK_BYTES)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT * stack // _STACK_BYTES))
    # Tasks make many containers and few cycles.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    gc.enable()
