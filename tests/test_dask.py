import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import product
from multiprocessing import get_context
from unittest import mock

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import pureforest as pf
import pureforest.dask as pfd
from pureforest.dask import counting, schemas
from tests.public_data import read_table


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=60), "kind": random.choice(list("abc"), 60)})
    return frame.assign(label=np.where(frame.x + (frame.kind == "a") > 0.5, "yes", "no"))


@pytest.fixture(scope="module")
def expected(table):
    return pf.to_json(pf.build_forest(table, trees=16, threads=1))


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with (
        LocalCluster(dashboard_address=None, silence_logs=50, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def process_pool():
    return ProcessPoolExecutor(2, get_context("spawn"))


def killing_a_worker(executor, victim):
    """Make the executor lose a process after its third task, and record every submission."""
    submit, futures = executor.submit, []

    def submit_and_kill(*arguments, **keywords):
        futures.append(submit(*arguments, **keywords))
        if len(futures) == 3:
            futures[-1].result()
            os.kill(victim(), signal.SIGKILL)
            time.sleep(0.1)
        return futures[-1]

    return mock.patch.object(executor, "submit", side_effect=submit_and_kill)


@pytest.mark.parametrize("pool", [ThreadPoolExecutor, process_pool])
def test_an_executor_gives_the_same_json(table, expected, pool):
    with pool() as executor:
        assert pf.to_json(pf.build_forest(table, trees=16, executor=executor)) == expected


def test_a_process_pool_may_lose_a_worker(table, expected):
    with process_pool() as pool, killing_a_worker(pool, lambda: next(iter(pool._processes))):
        assert pf.to_json(pf.build_forest(table, trees=16, executor=pool)) == expected
        assert pool._broken


def test_a_cluster_gives_the_same_json(table, expected, client):
    assert pf.to_json(pf.build_forest(table, trees=16, executor=client)) == expected


def test_a_cluster_is_sent_the_table_once_and_may_lose_the_worker_that_holds_it(
    table, expected, client
):
    def holder():
        kept = next(at for key, at in client.who_has().items() if key.startswith("identity") and at)
        return client.run(os.getpid)[kept[0]]

    with killing_a_worker(client, holder) as submit:
        assert pf.to_json(pf.build_forest(table, trees=16, executor=client)) == expected
    assert sum(hasattr(call.args[1], "training") for call in submit.call_args_list) == 1


def test_a_frame_gives_the_same_forest_on_any_scheduler(table, client):
    frame = dd.from_pandas(table, npartitions=3)
    local = pfd.build_forest(frame, trees=7)
    with client.as_current():
        assert pfd.build_forest(frame, trees=7) == local
    assert len(local.trees) == 7
    assert pfd.build_forest(frame, trees=7, seed=1) != local


def test_partitions_agree_on_rare_categories_classes_and_kinds(table):
    rare = table.assign(
        kind=["only once", *table.kind[1:]],
        note=[None] * 59 + ["text"],
        day=pd.to_datetime(["2024-01-01 00:00"] * 59 + ["2024-01-01 12:00"]),
        label=[*table.label[:-1], "maybe"],
    )
    forest = pfd.build_forest(dd.from_pandas(rare, npartitions=4), target="label", trees=4)
    assert forest.schema == pf.dataset(rare, target="label").schema


def test_more_partitions_than_rows(table):
    frame = dd.from_pandas(table, npartitions=6)
    assert len(pfd.build_forest(frame[frame.x > table.x.nlargest(3).min()], trees=5).trees) == 5
    with pytest.raises(pf.DataError, match="no rows"):
        pfd.build_forest(frame[frame.x > 99])


def test_a_table_sorted_by_label_loses_under_a_point():
    adult = read_table("tables/adult")
    train, test = adult[:32561].sort_values("income", ignore_index=True), adult[32561:]
    with mock.patch.object(schemas, "dataset", side_effect=pf.dataset) as encode:
        spread = pfd.build_forest(dd.from_pandas(train, npartitions=8))
    _sample, *sizes, _classes = [len(call.args[0]) for call in encode.call_args_list]
    assert sum(sizes) == len(train)
    assert max(sizes) < len(train) / 7
    whole = pf.build_forest(train)
    assert pf.evaluate(spread, test).accuracy > pf.evaluate(whole, test).accuracy - 0.01


def test_predictions_are_lazy_and_equal_the_eager_ones(table):
    frame, tree = dd.from_pandas(table, npartitions=3), pf.build(table)
    lazy = pfd.classify(tree, frame)
    assert isinstance(lazy, dd.Series)
    assert lazy.compute().tolist() == pf.classify(tree, table).tolist()
    forest = pf.build_forest(pf.dataset(table, target="x"), trees=3)
    assert pfd.predict(forest, frame).compute().tolist() == pf.predict(forest, table).tolist()
    with pytest.raises(pf.DataError, match="'x'"):
        pfd.classify(tree, frame.drop(columns="x"))
    with pytest.raises(pf.DataError, match="Dask DataFrame"):
        pfd.classify(tree, table)


@pytest.mark.parametrize(
    "columns",
    [
        pd.MultiIndex.from_tuples([("a", "x"), ("a", "kind"), ("b", "label")]),
        pd.Index(["lot", "place", "0"]),
        pd.Index([7, 0, 1]),
        pd.RangeIndex(3),
    ],
)
def test_the_forest_has_the_tables_own_columns(table, columns):
    named = table.set_axis(columns, axis=1)
    frame = dd.from_pandas(named, npartitions=3)
    forest = pfd.build_forest(frame, trees=3)
    assert forest.schema == pf.dataset(named).schema
    assert pfd.classify(forest, frame).compute().tolist() == pf.classify(forest, named).tolist()


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (0.5, 7.25)])
def test_predictions_go_to_parquet(table, tmp_path, labels):
    tree = pf.build(table.assign(label=[labels[each == "yes"] for each in table.label]))
    pfd.predict(tree, dd.from_pandas(table, npartitions=3)).to_frame().to_parquet(tmp_path)
    assert pd.read_parquet(tmp_path).label.tolist() == pf.predict(tree, table).tolist()


@pytest.mark.parametrize("weighted", [1, 2, 20])
def test_partitions_may_have_no_weight(table, weighted):
    weighed = table.assign(w=[1.5] * weighted + [0] * (60 - weighted))
    frame, options = dd.from_pandas(weighed, npartitions=6), {"target": "label", "weights": "w"}
    forest = pfd.build_forest(frame, trees=6, **options)
    assert forest.schema == pf.dataset(weighed, **options).schema
    assert sum(tree.root.summary.weight for tree in forest.trees) <= 6 * 1.5 * weighted
    assert len(forest.trees) == 6
    with pytest.raises(pf.DataError, match="zero"):
        pfd.build_forest(frame.assign(w=0), **options)


@pytest.mark.parametrize(("padding", "partitions"), [(20, 6), (3, 4), (40, 3)])
def test_a_projected_parquet_read_gives_the_same_forest(table, tmp_path, padding, partitions):
    wide = table.assign(**{f"unused{at}": table.x for at in range(padding)})
    dd.from_pandas(wide, npartitions=partitions).to_parquet(tmp_path)
    expected = pfd.build_forest(dd.from_pandas(table, npartitions=partitions), trees=6)
    names = list(table.columns)
    for frame in (dd.read_parquet(tmp_path)[names], dd.read_parquet(tmp_path, columns=names)):
        assert pfd.build_forest(frame, trees=6) == expected


@pytest.mark.parametrize("trees", [1, 2, 5])
def test_fewer_trees_than_partitions_still_use_every_row(table, trees):
    forest = pfd.build_forest(dd.from_pandas(table, npartitions=6), trees=trees)
    assert sum(tree.root.summary.weight for tree in forest.trees) == len(table)


def test_columns_are_judged_on_the_whole_table_and_not_by_partition():
    rows = np.arange(400)
    names = ["".join(each) for each in product("abcdefghij", repeat=3)]
    whole = pd.DataFrame(
        {
            "town": [names[each // 2] for each in rows],
            "id": names[:400],
            "amount": [f"{each % 40}.5" for each in rows],
            "y": np.where(rows == 0, 0.5, rows % 2),
        }
    )
    with pytest.warns(pf.DataWarning, match="'id'"):
        expected = pf.dataset(whole, numeric="amount").schema
    with pytest.warns(pf.DataWarning, match="'id'"):
        forest = pfd.build_forest(dd.from_pandas(whole, npartitions=6), numeric="amount", trees=6)
    assert forest.schema == expected


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(schemas, "_PILOT_CELLS", 0)
    monkeypatch.setattr(schemas, "_FEWEST_PILOT_ROWS", 5)


def test_the_schema_takes_in_what_the_sample_lacks(table, small_sample):
    levels = ["no", "maybe", "yes", "certainly"]
    rare = table.assign(
        kind=["only once", *table.kind[1:]],
        x=["n.d.", "lost", *map(str, table.x[2:])],
        label=pd.Categorical(["maybe", "certainly", *table.label[2:]], levels, ordered=True),
    )
    options = {"numeric": "x", "positive": "certainly"}
    schema = pfd.build_forest(dd.from_pandas(rare, npartitions=4), trees=4, **options).schema
    expected = pf.dataset(rare, **options).schema
    assert (schema, schema.classes, schema.positive) == (expected, tuple(levels), "certainly")
    assert schema.feature("x").missing_texts == expected.feature("x").missing_texts


def test_balanced_class_weights_are_those_of_the_whole_table(table):
    frame = dd.from_pandas(table, npartitions=3)
    factors = (30 / table.label.value_counts()).to_dict()
    balanced = pfd.build_forest(frame, trees=3, class_weights="balanced")
    assert balanced == pfd.build_forest(frame, trees=3, class_weights=factors)


def test_what_partitions_cannot_agree_on_is_refused(table, small_sample):
    stray = table.assign(x=pd.Series(["heavy", *table.x[1:]], dtype=object))
    fraction = table.assign(label=[0.5, *(table.x[1:] > 0).astype(float)])
    mixed = table.assign(kind=pd.Series([1.5, "a", *[None] * 58], dtype=object))
    with dask.config.set({"dataframe.convert-string": False}):
        for whole, message in ((fraction, "Pass task="), (mixed, "'kind'"), (stray, "'x'")):
            with pytest.raises(pf.DataError, match=message):
                pfd.build_forest(dd.from_pandas(whole, npartitions=5), trees=5)


@pytest.mark.parametrize("partitions", [2, 12])
def test_text_is_read_as_in_the_whole_table(table, partitions):
    texts = table.assign(
        x=["NA", "?", *map(str, table.x[2:])],
        few=[f"{at % 15}.5" for at in range(60)],
        sparse=[None] * 58 + ["1.5", "2.5"],
        day=[f"2024-01-{at % 28 + 1:02}" for at in range(60)],
        moment=["2024-01-01 12:30:00", *(f"2024-02-{at % 28 + 1:02} 00:00:00" for at in range(59))],
    )
    frame = dd.from_pandas(texts, npartitions=partitions)
    forest = pfd.build_forest(frame, target="label", trees=12)
    assert forest.schema == pf.dataset(texts, target="label").schema
    assert (forest.schema.feature("x").kind, forest.schema.feature("day").kind) == (
        "number",
        "date",
    )


def test_classes_spelled_alike_in_different_partitions_are_refused(table, small_sample):
    frame = dd.from_pandas(table.assign(label=["Yes", *table.label[1:]]), npartitions=4)
    with pytest.raises(pf.DataError, match="Yes"):
        pfd.build_forest(frame, trees=4)
    assert len(pfd.build_forest(frame, trees=4, categorical="label").schema.classes) == 3


def test_every_verb_survives_a_worker_that_dies_on_the_way(table, client, tmp_path, monkeypatch):
    monkeypatch.setattr(counting, "_FEW_CELLS", 0)
    test_process = os.getpid()

    def dying_once(rows, marker, partition_info=None):
        if partition_info["number"] == 3 and not marker.exists() and os.getpid() != test_process:
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return rows

    frame = dd.from_pandas(table.assign(w=table.x.abs()), npartitions=5)
    tree = pf.build(pf.dataset(table, target="x"), max_depth=2)

    def results(frames):
        return (
            pfd.learn(frames("learn"), target="label", weights="w", sample=40),
            pfd.refit(tree, frames("refit"), weights="w"),
            pfd.evaluate(tree, frames("evaluate"), weights="w"),
        )

    def fatal(name):
        return frame.map_partitions(dying_once, tmp_path / name, meta=frame._meta)

    expected = results(lambda _: frame)
    with client.as_current():
        assert results(fatal) == expected
    assert len(list(tmp_path.iterdir())) == 3
