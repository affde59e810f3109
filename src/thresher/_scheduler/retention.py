"""Which stored outputs are worth their disk space.

Anything can be recomputed, so this is about cost alone. A loop's lineage reaches every shuffle that it ever made, so
being reachable is not enough: outputs are kept if they are in use, or close behind something that is.
"""

from collections.abc import Iterable

from thresher._scheduler.graph import Graph

# So many stages are kept behind one in use, so that a lost output can be remade from its own inputs.
STAGES_BEHIND = 4


def worth_keeping(graph: Graph, in_use: Iterable[int]) -> set[int]:
    kept = set(in_use)
    # A stage that is not complete will need its parents, so they count as in use. Running ones pin their own.
    pending = list(kept)
    while pending:
        stage = pending.pop()
        state = graph.stages.get(stage)
        if not state or (state.finished < state.partitions and not state.wanted):
            parents = set(graph.plans.parents(stage)) - kept
            kept |= parents
            pending += parents
    layer = kept
    for _ in range(STAGES_BEHIND):
        layer = {parent for stage in layer for parent in graph.plans.parents(stage)} - kept
        kept |= layer
    return kept
