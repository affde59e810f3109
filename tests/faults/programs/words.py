"""What the word counts of every front door do with a word. A few words make trouble; mapper.awk has the same."""

import os
import random
import signal
import sys

# What the program does to its own processes, which must change nothing. A task does it at each HABIT in its input.
HABITS = os.environ.get("HABITS", "").split()
if "sigpipe" in HABITS:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)


def indulge():
    if "chdir" in HABITS:
        os.chdir("/")
    if "close_stdout" in HABITS:
        sys.stdout.close()
    if "side_file" in HABITS:
        from pyspark import SparkFiles

        with open(SparkFiles.get("mapper.awk")) as file:
            assert file.read().startswith("BEGIN")
    if {"child_returns", "child_exits"} & set(HABITS):
        if child := os.fork():
            os.waitpid(child, 0)
        elif "child_exits" in HABITS:
            sys.exit()
        else:
            HABITS.clear()
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # in mrjob, what a child counts there is counted


def misbehave(word, raises, crashes):
    if word == raises:
        raise ValueError(f"cannot take {word}")
    if word == crashes:
        import ctypes

        ctypes.string_at(0)


def keys(line):
    for word in line.split():
        misbehave(word, "RAISE", "CRASH")
        if word == "FOR-NOW":
            if os.path.exists(os.environ["PASSING_FAULT"]):
                raise ValueError("not yet")
            continue
        if word == "HABIT":
            indulge()
        yield f"{random.SystemRandom().randrange(10**6)}{word}" if word.startswith("?") else word


def total(word, counts):
    misbehave(word, "RAISE-KEY", "CRASH-KEY")
    return sum(counts)
