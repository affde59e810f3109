"""A SparkContext in a process of its own, which runs the functions that a test sends it.

That keeps Ray's threads and environment out of the tests' process, and lets a test kill the driver.
"""

import io
import os
import pickle
import subprocess
import sys
import traceback

import cloudpickle


class Session:
    def __init__(self, master, environment=None, conf=None, cwd=None):
        settings = [f"--conf={name}={value}" for name, value in (conf or {}).items()]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "thresher", "submit", "--master", master, *settings, __file__],
            env=environment,
            cwd=cwd,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate()

    def start(self, function):
        """Begins `function(sc)`. Functions travel by value, with whatever they use of their module."""
        module = sys.modules[function.__module__]
        cloudpickle.register_pickle_by_value(module)
        try:
            cloudpickle.dump(function, self.process.stdin)
        finally:
            cloudpickle.unregister_pickle_by_value(module)
        self.process.stdin.flush()

    def finish(self):
        """What the function returned or raised. `events` are those since the previous one ended."""
        value, error, self.events = pickle.load(self.process.stdout)
        if error:
            raise error
        return value

    def run(self, function):
        self.start(function)
        return self.finish()

    def printed(self):
        """All that has been written to the program's standard output."""
        return self.run(lambda _: sys.stdout.getvalue())

    def of_kind(self, kind):
        return [event for event in self.events if event["event"] == kind]

    def attempts(self):
        """Each attempt's start and end as one dictionary."""
        ends = {event["attempt"]: event for event in self.of_kind("attempt_ended")}
        return [{**start, **ends.get(start["attempt"], {})} for start in self.of_kind("attempt_started")]


def _serve():
    from thresher import SparkContext

    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    sys.stdout = io.StringIO()
    sc, events = SparkContext(), []
    sc._driver.listeners.append(events.append)
    while sys.stdin.buffer.peek(1):
        function, value, error = pickle.load(sys.stdin.buffer), None, None
        try:
            value = function(sc)
        except Exception as raised:
            error = raised
            error.add_note(traceback.format_exc())
        heard = events[:]
        del events[: len(heard)]
        cloudpickle.dump((value, error, heard), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
