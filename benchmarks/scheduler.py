"""The cost of the scheduler's decisions as a cluster grows, and the share of maps that it runs beside their data.

The scheduler is the real one and the cluster is simulated: a hundred tasks per worker, three replicas of each split,
backups on, one attempt in a thousand crashing and one straggling, and a node lost on the way.
"""

import argparse
import gc
import heapq
import itertools
import random
import time

from thresher._scheduler import Inputs, JobEnded, Kill, Policy, Scheduler, Start, evenly
from thresher._settings import Settings
from thresher._shuffle.outputs import Stored

SLOTS_PER_NODE = 10
MAPS, REDUCERS = 0, 1


class MapReduce:
    def __init__(self, nodes, tasks, draw):
        self.tasks = {MAPS: tasks - tasks // 10, REDUCERS: tasks // 10}
        self.hosts = [draw.sample(nodes, 3) for _ in range(self.tasks[MAPS])]

    def partitions(self, stage):
        return self.tasks[stage]

    def parents(self, stage):
        return [MAPS] if stage == REDUCERS else []

    def inputs(self, stage, run):
        return Inputs(shuffles=[MAPS]) if stage == REDUCERS else Inputs(hosts=self.hosts[run.start])

    def cut(self, stage, run, among):
        return evenly(run, 1)

    def may_split(self, stage):
        return True


def simulate(workers, tasks):
    """Gives the number of attempts, the processor seconds that they took, and the share of maps that were local."""
    draw, slots = random.Random(0), itertools.count()
    nodes = [f"node{number}" for number in range(workers // SLOTS_PER_NODE)]
    # No heartbeats are simulated, so no task lasts long enough to seem stalled unless it straggles.
    policy = Policy.of(Settings({"spark.master": "ray", "spark.speculation": "true"}))
    scheduler = Scheduler(MapReduce(nodes, tasks, draw), policy, "task {1} of stage {0}".format)
    for node in nodes:
        scheduler.node_joined(node, [])
        for _ in range(SLOTS_PER_NODE):
            scheduler.slot_joined(next(slots), node)

    def replace_worker(attempt):
        scheduler.slot_lost(attempt.slot, "its worker died")
        scheduler.slot_joined(next(slots), attempt.node)

    began, endings, attempts, maps, local = time.process_time(), [], 0, 0, 0
    scheduler.submit(0, REDUCERS, [range(tasks // 10)])
    while True:
        for instruction in scheduler.decide():
            match instruction:
                case Start(attempt):
                    seconds = 60 if draw.random() < 0.001 else draw.uniform(1, 2)
                    heapq.heappush(endings, (scheduler.now + seconds, attempt.id, attempt))
                    attempts += 1
                    maps += attempt.stage == MAPS
                    local += attempt.stage == MAPS and attempt.locality == "local"
                case Kill(attempt):
                    heapq.heappush(endings, (scheduler.now, attempt.id, attempt))
                case JobEnded(_, error):
                    assert error is None, error
                    return attempts, time.process_time() - began, local / maps
        if not endings or scheduler.deadline < endings[0][0]:
            scheduler.now = scheduler.deadline
            continue
        scheduler.now, _, attempt = heapq.heappop(endings)
        if attempt.state == "ended":
            continue
        if attempts > tasks // 2 and nodes[0] in scheduler.placement.nodes:
            heapq.heappush(endings, (scheduler.now, attempt.id, attempt))
            scheduler.node_lost(nodes[0])
        elif attempt.state != "running" or draw.random() < 0.001:
            replace_worker(attempt)
        else:
            scheduler.succeeded(attempt, Stored(attempt.output, 1, 1, 0, 0, ()) if attempt.stage == MAPS else None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workers", nargs="*", type=int, default=[100, 1000, 10_000])
    print(f"{'workers':>8} {'tasks':>10} {'attempts':>10} {'us/attempt':>11} {'local maps':>11}")
    for workers in parser.parse_args().workers:
        gc.collect()
        attempts, seconds, local = simulate(workers, 100 * workers)
        print(f"{workers:8,} {100 * workers:10,} {attempts:10,} {seconds / attempts * 1e6:11.1f} {local:11.1%}")


if __name__ == "__main__":
    main()
