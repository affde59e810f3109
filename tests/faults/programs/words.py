"""What the word counts of every front door do with a word. A few words make trouble; mapper.awk has the same."""

import ctypes
import random


def misbehave(word, raises, crashes):
    if word == raises:
        raise ValueError(f"cannot take {word}")
    if word == crashes:
        ctypes.string_at(0)


def keys(line):
    for word in line.split():
        misbehave(word, "RAISE", "CRASH")
        yield f"{random.SystemRandom().randrange(10**6)}{word}" if word.startswith("?") else word


def total(word, counts):
    misbehave(word, "RAISE-KEY", "CRASH-KEY")
    return sum(counts)
