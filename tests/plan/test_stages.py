import operator

from thresher._core import Column
from thresher._lift import Step, StepKind
from thresher._plan import keyed
from thresher._plan.arrange import Coalesce, Product, Union
from thresher._plan.combine import Combiner
from thresher._plan.dataset import Source, parents_first
from thresher._plan.explain import describe_stage, explain
from thresher._plan.operator import Operator
from thresher._plan.stages import frontier, plan_job, stored_inputs
from thresher._plan.transform import transform
from thresher._shuffle.partitioners import FunctionPartitioner

ADD = Combiner.reducing(operator.add)


class Pairs(Operator):
    def explain(self, shapes):
        return [], Column([("key", 1)]).slice(0, 0)


def source(partitions):
    return Source("pairs", Pairs(), lambda: [f"split {i}" for i in range(partitions)])


def sink(chunks, runtime):
    return None


def all_stages(result):
    return list(parents_first([result], lambda stage: stage.parents))


def splits(stage, partition):
    return [split for node in stage.recipes(range(partition, partition + 1))[0].nodes for split in node.splits if split]


def test_a_join_shuffles_only_the_side_that_needs_it():
    four = FunctionPartitioner(4)
    placed = keyed.combine_by_key(source(2), ADD, four, name="reduceByKey")
    also_placed = keyed.partition_by(source(3), FunctionPartitioner(4), name="partitionBy")
    for other, shuffles in (also_placed, ["reduceByKey", "partitionBy"]), (source(3), ["reduceByKey", "join"]):
        result = plan_job(keyed.join(placed, other, "inner", four, name="join"), sink, "collect")
        assert [stage.name for stage in result.parents] == shuffles
        assert len(all_stages(result)) == 3


def test_later_jobs_share_the_stages_that_store_records():
    counts = keyed.combine_by_key(source(2), ADD, FunctionPartitioner(2), name="reduceByKey")
    assert frontier(counts) == []
    first, second = (plan_job(counts, sink, "count") for _ in range(2))
    assert first.parents == second.parents == frontier(counts)


def test_a_cached_dataset_is_read_partition_by_partition():
    cached = source(6)
    cached.cached = True
    result = plan_job(Coalesce(cached, 2), sink, "count")
    assert stored_inputs(result.recipes(range(1, 2))) == {cached.cache_stage.id: [range(3, 6)]}
    assert splits(cached.cache_stage, 4) == ["split 4"]


def test_a_task_carries_only_its_own_splits_and_its_own_stage():
    big = transform(source(1000), [Step(StepKind.MAP, lambda pair, ballast=bytes(100_000): pair)])
    both = plan_job(Product("cartesian", Operator(), Union([source(2), source(3)]), source(4)), sink, "count")
    assert (both.num_partitions, splits(both, 13)) == (20, ["split 1", "split 1"])
    result = plan_job(keyed.cogroup([big], FunctionPartitioner(2), name="groupByKey"), sink, "count")
    assert len(result.program) < 2000 < 100_000 < len(result.parents[0].program) < 105_000


def test_deep_plans_need_no_recursion():
    dataset = source(2)
    for _ in range(3000):
        dataset = transform(dataset, [Step(StepKind.MAP, tuple)])
    for partitions in range(1, 1500):
        dataset = keyed.partition_by(dataset, FunctionPartitioner(partitions), name="partitionBy")
    stages = all_stages(plan_job(dataset, sink, "count"))
    assert len(stages) == 1500
    assert len(stages[0].recipes(range(1, 2))[0].nodes) == 3001
    assert explain(dataset).count("wide dependency") == 1499


def test_explain_gives_each_dependency_and_its_reason_and_plans_nothing():
    four = FunctionPartitioner(4)
    counts = keyed.combine_by_key(source(2), ADD, four, name="reduceByKey")
    counts.cached = True
    joined = keyed.join(counts, source(3), "inner", four, name="join")
    text = explain(joined)
    assert [line.partition(",")[0] for line in text.splitlines() if line.startswith("Stage")] == [
        "Stage 0: 2 partitions",
        "Stage 1: 4 partitions",
        "Stage 2: 3 partitions",
        "Stage 3: 4 partitions",
    ]
    assert "wide dependency on stage 2: it needs partitioning by hash into 4, and its input has no partitioner" in text
    assert "narrow dependency on stage 1: each partition reads its own cached copy" in text
    assert "its input is already partitioned by hash into 4" in text
    assert "add: lifted" in text
    assert frontier(joined) == []

    described = describe_stage(plan_job(joined, sink, "collect"))["datasets"]
    assert [(d["name"], d["dependency"], d["reads"] is not None) for d in described] == [
        ("reduceByKey", "narrow", True),
        ("join", "wide", True),
        ("join", "narrow", False),
    ]
