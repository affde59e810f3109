"""Why a job is slow, in plain sentences. Each rule looks at one stage, and is silent unless it has something to fix."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from thresher._monitor.model import App, Attempt, Job, Stage
from thresher._monitor.units import at, counted, duration, size, users_site

# Work with fewer records than this, that also takes fewer seconds than this, is not worth anyone's attention.
_MANY_RECORDS = 20_000
_NOTICEABLE = 0.5
# How many times its peers' a task's input or time has to be.
_UNEVEN = 3
# In a job of more than a few seconds, a finding has to concern this share of the rest.
_FEW_SECONDS, _LEAST_SHARE = 5.0, 0.05
_MOST_FINDINGS = 10
# Past this an operator spills whatever the budget.
_LARGEST_USEFUL_BUDGET = 12 << 30
# How many earlier stages are searched for work that has been done before.
_LOOK_BACK = 200


class Finding(NamedTuple):
    kind: str
    stage: int
    site: str  # file:line in the user's program
    title: str
    text: str
    advice: str
    seconds: float  # of the work that it concerns, which orders the findings


def diagnose(app: App, job: Job, now: float) -> list[Finding]:
    """The weightiest first. A loop that repeats a line gets one finding for it."""
    found: list[Finding] = []
    for stage in job.stages.values():
        if stage.attempts:
            uneven = [*_unsplittable(app, stage, now)] or [*_skew(app, stage, now)] or [*_straggler(stage, now)]
            found += [*uneven, *_spill(app, stage, now), *_not_lifted(app, stage, now), *_retries(stage, now)]
    found += _recomputed(app, job, now)
    merged: dict[tuple[str, str, str], Finding] = {}
    for finding in sorted(found, key=lambda each: -each.seconds):
        first = merged.setdefault(key := (finding.kind, finding.site, finding.title), finding._replace(seconds=0.0))
        merged[key] = first._replace(seconds=first.seconds + finding.seconds)
    least = (now - job.start["time"] - _FEW_SECONDS) * _LEAST_SHARE
    ranked = sorted(merged.values(), key=lambda each: -each.seconds)
    return [each._replace(site=users_site(each.site)) for each in ranked if each.seconds >= least][:_MOST_FINDINGS]


def _tasks(stage: Stage) -> list[Attempt]:
    """One attempt for each task that has begun."""
    return list(({each.start["partition"]: each for each in stage.leaders()} | stage.winners).values())


def _seconds(stage: Stage, now: float) -> float:
    return sum(each.seconds(now) for each in _tasks(stage))


def _read(counters: Mapping[str, int]) -> int:
    return counters.get("input_records", 0) + counters.get("shuffle_read_records", 0)


def _named(operation: Mapping[str, Any]) -> str:
    return at(operation["name"], operation["site"])


def _first(app: App, stage: Stage, dependency: str | None) -> Mapping[str, Any]:
    """The stage's operation that reads a shuffle ("wide") or a source (None); or else the stage itself."""
    datasets = app.descriptions.get(stage.id, [])
    return next((dataset for dataset in datasets if dataset["dependency"] == dependency), stage.outline)


def _skew(app: App, stage: Stage, now: float) -> Iterator[Finding]:
    def records(attempt: Attempt) -> int:
        return attempt.counters.get("shuffle_read_records", 0)

    tasks = _tasks(stage)
    largest = max(tasks, key=records, default=None)
    others = [each for each in stage.winners.values() if each is not largest]
    if not largest or not others or 2 * (len(others) + 1) < stage.tasks:
        return
    most, usual = records(largest), sum(map(records, others)) / len(others)
    excess = largest.seconds(now) - sum(each.seconds(now) for each in others) / len(others)
    if not most or most < _UNEVEN * usual or (most < _MANY_RECORDS and excess < _NOTICEABLE):
        return
    shuffle = _first(app, stage, "wide")
    text = (
        f"Partition {largest.start['partition']} of {_named(shuffle)} holds {most / sum(map(records, tasks)):.0%} "
        f"of the records: {most:,}, against an average of {usual:,.0f} in the other {len(others):,}. "
        f"Its task {'took' if largest.end else 'has taken'} {duration(largest.seconds(now))}."
    )
    notes = largest.notes("hot_keys")
    hot = sorted((pair for note in notes for pair in note["keys"]), key=lambda pair: -pair[1])
    if keys := [f"{key} (about {share:.0%})" for key, share in dict(reversed(hot)).items()][::-1][:3]:
        text += f" Its hottest {'keys are' if keys[1:] else 'key is'} {', '.join(keys)}."
    advice = (
        "Combine values before the shuffle (reduceByKey, or a combiner), or filter out or salt the hot keys."
        if keys or not largest.end
        else "Spread the keys more evenly: use more partitions or another partitioner, or salt the common keys."
    )
    yield Finding("skew", stage.id, shuffle["site"], "One partition is skewed", text, advice, largest.seconds(now))


def _straggler(stage: Stage, now: float) -> Iterator[Finding]:
    tasks = sorted(_tasks(stage), key=lambda each: each.seconds(now))
    if len(stage.winners) < 3:
        return
    slowest, usual = tasks[-1], tasks[len(tasks) // 2]
    excess = slowest.seconds(now) - usual.seconds(now)
    elapsed = (stage.ended or now) - (stage.began or now)
    if slowest.seconds(now) < _UNEVEN * usual.seconds(now) or excess < max(4 * _NOTICEABLE, elapsed / 2):
        return
    text = (
        f"Task {slowest.start['partition']} of {_named(stage.outline)} {'took' if slowest.end else 'has taken'} "
        f"{duration(slowest.seconds(now))}, where the median is {duration(usual.seconds(now))}."
    )
    if _read(slowest.counters) > _UNEVEN * _read(usual.counters):
        text += f" It read {counted(_read(slowest.counters), 'record')}, against {_read(usual.counters):,}."
        advice = "Ask for more partitions, so that the largest input is divided."
    else:
        advice = "Look in that partition for costly records. If its machine was slow, spark.speculation starts backups."
    yield Finding("straggler", stage.id, stage.outline["site"], "One task holds up its stage", text, advice, excess)


def _unsplittable(app: App, stage: Stage, now: float) -> Iterator[Finding]:
    """Only a file that is well over one core's share of the input leaves the others idle."""
    slots = max(app.start["slots"], 1)
    files = [
        (note["size"], note["path"], each) for each in stage.winners.values() for note in each.notes("unsplittable")
    ]
    if not files or len(_tasks(stage)) < stage.tasks:
        return
    nbytes, path, attempt = max(files, key=lambda file: file[0])
    share = sum(each.start["split_bytes"] for each in _tasks(stage)) / slots
    if nbytes < 1.5 * share or (_read(attempt.counters) < _MANY_RECORDS and attempt.seconds(now) < _NOTICEABLE):
        return
    source = _first(app, stage, None)
    why = "a gzip file, which" if path.lower().endswith(".gz") else "whose compression or encoding"
    text = (
        f"{at('The input', source['site'])} includes {path} ({size(nbytes)}), {why} cannot be split. One task spent "
        f"{duration(attempt.seconds(now))} on all of it, with {counted(slots, 'core')} at hand."
    )
    advice = "Unpack it, or cut it into several files. If the work after reading is heavy, repartition first."
    yield Finding(
        "unsplittable", stage.id, source["site"], "A file cannot be split", text, advice, attempt.seconds(now)
    )


def _spill(app: App, stage: Stage, now: float) -> Iterator[Finding]:
    needs = {each: max(note["needed"] for note in notes) for each in _tasks(stage) if (notes := each.notes("spill"))}
    if not needs:
        return
    worst = max(needs, key=needs.__getitem__)
    budget = app.workers.get(worst.start["worker"], {}).get("memory", 0)
    enough = 1 << max(20, math.ceil(math.log2(max(needs[worst] * 1.05, budget + 1))))
    flag = f"{enough >> 30}g" if enough >= 1 << 30 else f"{enough >> 20}m"
    spiller = _first(app, stage, "wide") if worst.counters.get("shuffle_read_records") else stage.outline
    text = (
        f"{len(needs):,} of {counted(stage.tasks, 'task')} of {_named(spiller)} outgrew the budget of {size(budget)} "
        f"and spilled {size(stage.counters().get('spilled_bytes', 0))} to disk."
    )
    advice = f"--memory {flag} would avoid that, if the machine has as much for each core. More partitions need less."
    if needs[worst] > _LARGEST_USEFUL_BUDGET:
        advice = (
            f"No budget would hold the largest. Use {math.ceil(needs[worst] / (budget or 1)):,} times the partitions."
        )
    seconds = sum(each.seconds(now) for each in needs)
    yield Finding("spill", stage.id, spiller["site"], "Records spilled to disk", text, advice, seconds)


def _not_lifted(app: App, stage: Stage, now: float) -> Iterator[Finding]:
    if not app.lifts:
        return
    seconds = _seconds(stage, now)
    if _read(stage.counters()) < _MANY_RECORDS and seconds < _NOTICEABLE * 2:
        return
    # What tasks found out comes first, as it is about the real records.
    refused = [(note, stage.outline["site"]) for each in stage.winners.values() for note in each.notes("not_lifted")]
    for dataset in app.descriptions.get(stage.id, []):
        refused += [(function, dataset["site"]) for function in dataset["functions"] if not function["lifted"]]
    sentences: dict[tuple[str, str], str] = {}
    for function, fallback in refused:
        name, site = function["function"], users_site(function["site"]) or users_site(fallback)
        name = "The lambda" if name == "<lambda>" else f"The function {name}"
        if site:
            sentences.setdefault((site, name), f"{at(name, site)} could not be lifted: {function['reason']}.")
    if sentences:
        text = " ".join(list(sentences.values())[:3])
        if len(sentences) > 3:
            text += f" Nor could {len(sentences) - 3:,} more."
        text += f" So Python calls {'them' if len(sentences) > 1 else 'it'} once for each record."
        advice = (
            "Keep per-record functions to plain operations on strings, numbers and tuples; explain() shows which lift."
        )
        yield Finding(
            "not_lifted", stage.id, next(iter(sentences))[0], "A function is not lifted", text, advice, seconds
        )


def _retries(stage: Stage, now: float) -> Iterator[Finding]:
    if not stage.failures:
        return
    failed = [each for each in stage.attempts if each.end and each.end["outcome"] in ("failed", "lost", "fetch_failed")]
    retried = {each.start["partition"]: each.start["attempt"] for each in stage.attempts if not each.start["backup"]}
    failed = [each for each in failed if retried.get(each.start["partition"], 0) > each.start["attempt"]]
    if (seconds := sum(each.seconds(now) for each in failed)) >= _NOTICEABLE:
        text = (
            f"{counted(len(failed), 'attempt')} of {_named(stage.outline)} failed or "
            f"{'were' if failed[1:] else 'was'} lost, and {duration(seconds)} of work had to be done again."
        )
        advice = "Each failure gives its cause. If workers run out of memory, lower --memory or use fewer cores."
        yield Finding("retries", stage.id, stage.outline["site"], "Work was done again", text, advice, seconds)


def _recomputed(app: App, job: Job, now: float) -> Iterator[Finding]:
    """Blames the last operation that two stages both ran over much the same partitions."""
    jobs = [other for other in app.jobs.values() if other.id <= job.id]
    stages = {stage.id: (other, stage) for other in jobs for stage in other.stages.values() if stage.winners}
    seen: dict[tuple[str, int], tuple[Job, Stage]] = {}
    for owner, stage in list(stages.values())[-_LOOK_BACK:]:
        operations = _operations(app, stage)
        shared = next((key for key in reversed(operations) if key in seen), None)
        # A stage that caches the very dataset is the remedy at work.
        cures = stage.outline["kind"] == "cache" and shared == next(reversed(operations), None)
        if owner is job and shared and not cures:
            yield from _again(operations[shared], *seen[shared], job, stage, now)
        if len(stage.winners) * 2 > stage.outline["partitions"]:
            seen.update(dict.fromkeys(operations, (owner, stage)))


def _operations(app: App, stage: Stage) -> dict[tuple[str, int], Mapping[str, Any]]:
    """What the stage computes, in order. Reading a source or a shuffle costs no more than reading a cache would."""
    operations: dict[tuple[str, int], Mapping[str, Any]] = {}
    for dataset in app.descriptions.get(stage.id, []):
        if dataset["steps"]:
            operations |= {("step", step): {"name": name, "site": site} for step, name, site in dataset["steps"]}
        elif dataset["dependency"] == "narrow" and not dataset["cached"]:
            operations["dataset", dataset["id"]] = dataset
    return operations


def _again(
    operation: Mapping[str, Any], earlier_job: Job, earlier: Stage, job: Job, stage: Stage, now: float
) -> Iterator[Finding]:
    seconds = min(_seconds(earlier, now), _seconds(stage, now))
    records = min(each.totals.get("input_records", 0) for each in (earlier, stage))
    if len(stage.winners) * 2 <= stage.outline["partitions"] or (records < _MANY_RECORDS and seconds < _NOTICEABLE):
        return
    first = _named(earlier.outline) + ("" if earlier_job is job else f" (job {earlier_job.id})")
    text = (
        f"The result of {_named(operation)} was computed for {first}, and then again for {_named(stage.outline)}, "
        f"which cost up to {duration(seconds)}."
    )
    advice = f"{at('Add .cache() to it', operation['site'])}."
    yield Finding("recomputed", stage.id, operation["site"], "A dataset is computed twice", text, advice, seconds)
