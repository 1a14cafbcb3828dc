"""On data of known frequencies and degrees, the measured figures are the true ones.

They also equal the quantities that the bounds name, and grow as the bounds do.
"""

from collections import Counter

import polars as pl
import pytest

import mrflow
from mrflow.display.summary import summary
from tests.support.scripts import run, write

pytestmark = pytest.mark.usefixtures("folder")

WORD_COUNT = """lines = LOAD '*.txt';
words = FOREACH lines GENERATE FLATTEN(WORDS(line)) AS word;
counts = FOREACH (GROUP words BY word) GENERATE group AS word, COUNT(words) AS n;"""

PAGERANK = """links = LOAD '*.csv' AS (source: int, target: int, degree: int);
ranks = FOREACH (DISTINCT (FOREACH links GENERATE source)) GENERATE source AS page, 1.0 AS rank;
REPEAT $rounds {
    votes = FOREACH (JOIN links BY source, ranks BY page) GENERATE target, rank / degree AS vote;
    ranks = FOREACH (GROUP votes BY target)
            GENERATE group AS page, 0.15 + 0.85 * SUM(votes.vote) AS rank;
}"""
PLAIN_JOINS = ["broadcast_joins", "adapt_joins", "reuse_partitioning"]


def count_words(mappers, scale, **options):
    """Each file is a mapper's, and has word i `scale * (60 // i)` times."""
    each = {f"w{i:02}": scale * (60 // i) for i in range(1, 31)}
    text = "".join(f"{word} " * times + "\n" for word, times in each.items())
    write({f"{n}.txt": text for n in range(mappers)})
    (job,) = run(WORD_COUNT, outputs="counts", split_size=len(text), **options).stats["jobs"]
    assert job["input_bytes"] == mappers * len(text)
    assert "key.max_records" not in job["estimates"]
    return job, Counter({word: mappers * times for word, times in each.items()})


def rank_pages(pages, rounds, without, script=PAGERANK):
    """A ring in which every second page also links to page 0, and page 1 to every third."""
    edges = {(page, (page + 1) % pages) for page in range(pages)}
    edges |= {(page, 0) for page in range(2, pages, 2)} | {(1, page) for page in range(3, pages, 3)}
    degrees = Counter(source for source, _ in edges)
    lines = [f"{source:03},{target:03},{degrees[source]:03}\n" for source, target in sorted(edges)]
    files = {f"{n}.csv": "source,target,degree\n" + "".join(lines[n::3]) for n in range(3)}
    write(files)
    options = {"params": {"rounds": rounds}, "outputs": "ranks", "without": without}
    stats = run(script, split_size=max(map(len, files.values())), **options).stats
    return edges, [job for job in stats["jobs"] if job["rounds"] == rounds and job["shuffle"]]


def quantities(script, **options):
    symbols = mrflow.explain(script, sample=True, **options).to_dict()["bounds"]["symbols"].values()
    return {each["meaning"]: each["estimate"]["high"] for each in symbols if each["estimate"]}


def test_without_a_combiner_word_count_has_its_largest_frequency_and_all_its_words():
    measured = []
    for scale in (10, 40):
        job, true = count_words(3, scale, without="insert_combiners")
        assert [(key["key"], key["records"]) for key in job["hot_keys"]] == true.most_common(5)
        assert (job["key"]["max_records"], job["shuffle_records"]) == (true["w01"], true.total())
        known = quantities(WORD_COUNT)
        assert known["the most rows of `words` with one `word`"] == job["key"]["max_records"]
        assert known["the rows of `words`"] == job["shuffle_records"]
        measured.append((job["key"], job["sequential"]))
    (key, sequential), (larger_key, larger_sequential) = measured
    assert larger_key["max_bytes"] == pytest.approx(4 * key["max_bytes"], rel=0.1)
    assert larger_key["max_memory_bytes"] == pytest.approx(key["max_memory_bytes"], rel=0.15)
    assert larger_sequential["bytes"] == pytest.approx(4 * sequential["bytes"], rel=0.1)


@pytest.mark.parametrize(("mappers", "scale"), [(2, 1), (2, 20), (6, 1)])
def test_with_a_combiner_a_word_is_as_large_as_the_mappers_are_many(mappers, scale):
    job, true = count_words(mappers, scale)
    assert (job["key"]["max_records"], job["shuffle_records"]) == (mappers, mappers * len(true))


@pytest.mark.parametrize(("pages", "rounds"), [(30, 2), (120, 3)])
def test_without_a_combiner_a_pagerank_round_has_the_largest_degrees_and_all_edges(pages, rounds):
    edges, (join, group) = rank_pages(pages, rounds, ["insert_combiners", *PLAIN_JOINS])
    outward, inward = (max(Counter(ends).values()) for ends in zip(*edges, strict=True))
    assert (join["hot_keys"][0]["key"], join["key"]["max_records"]) == (1, outward + 1)
    assert (group["hot_keys"][0]["key"], group["key"]["max_records"]) == (0, inward)
    assert group["shuffle_records"] == rounds * len(edges)
    # The links are partitioned once, before the loop; the ranks, in every round.
    assert join["shuffle_records"] == len(edges) + rounds * pages
    known = quantities(PAGERANK, params={"rounds": rounds}, no_optimize=True)
    assert known["the most rows of `links` with one `source`"] == outward
    assert known["the most rows of `votes` with one `links::target`"] == inward
    assert known["the rows of `links`"] == len(edges)


@pytest.mark.parametrize("pages", [30, 120])
def test_with_a_combiner_a_page_gets_one_vote_from_each_mapper(pages):
    in_three = PAGERANK.replace("BY page)", "BY page PARTITION BY source PARALLEL 3)")
    edges, (_, group) = rank_pages(pages, 2, PLAIN_JOINS, in_three)
    sent = {(source % 3, target) for source, target in edges}
    assert (group["hot_keys"][0]["key"], group["key"]["max_records"]) == (0, 3)
    assert group["shuffle_records"] == 2 * len(sent) < 2 * len(edges)


@pytest.mark.parametrize(("without", "state"), [("insert_combiners", 0), ([], 8)])
@pytest.mark.parametrize("scale", [1, 20])
def test_word_count_maps_its_longest_line_to_its_longest_word(without, state, scale):
    job, _ = count_words(2, scale, without=without)
    line, word = len("w01 ") * 60 * scale, len("w01") + state
    assert (job["mapper"]["max_bytes_in"], job["mapper"]["max_bytes_out"]) == (line, word)
    assert job["mapper"]["max_memory_bytes"] == line + word
    assert 0 < job["mapper"]["max_seconds"] < job["cpu_seconds"]["map"]
    assert job["key"]["max_bytes_out"] == len("w01") + 8
    assert not [name for name in job["estimates"] if name.endswith(("_in", "_out"))]


@pytest.mark.parametrize("without", [PLAIN_JOINS, ["insert_combiners", *PLAIN_JOINS]])
def test_the_mappers_of_a_pagerank_round_see_a_link_or_a_vote(without):
    _, (join, group) = rank_pages(30, 2, without)
    assert (join["mapper"]["max_bytes_in"], join["mapper"]["max_bytes_out"]) == (3 * 8, 3 * 8)
    # The reducers of the join map for the group: a link with its page's rank in, a vote out.
    assert join["key"]["max_bytes_out"] == group["mapper"]["max_bytes_in"] == 5 * 8
    assert group["mapper"]["max_bytes_out"] == 2 * 8


@pytest.mark.parametrize("degree", [10, 200])
def test_pagerank_over_lists_of_links_maps_a_record_as_large_as_the_greatest_degree(degree):
    script = """votes = FOREACH pages GENERATE FLATTEN(links) AS target, rank / SIZE(links) AS vote;
        ranks = FOREACH (GROUP votes BY target) GENERATE group, SUM(votes.vote);"""
    pages = [{"rank": 1.0, "links": [f"é{n:03}" for n in range(d)]} for d in (1, degree, 0, 3)]
    (job,) = run(script, inputs={"pages": pages}, outputs="ranks").stats["jobs"]
    assert (job["mapper"]["max_bytes_in"], job["mapper"]["max_bytes_out"]) == (8 + 5 * degree, 13)


def test_the_summary_tells_of_a_huge_record():
    write({"a.txt": "short\n" + "word " * 50_000 + "\n"})
    said = list(summary(run(WORD_COUNT, outputs="counts", without="insert_combiners").stats))
    assert "  the largest record: 250 kB into a mapper" in said
    assert any(line.startswith("  the worst key: about ") for line in said)


@pytest.mark.parametrize("key", ["k", "(double) k", "(k, v)"])
def test_a_large_join_finds_its_hot_key_by_a_sample_and_counts_it_in_full(key):
    row = pl.int_range(200_000)
    many = pl.select(k=pl.when(row.hash() % 10 == 0).then(7).otherwise(row + 10), v=1)
    inputs = {"a": many, "b": pl.select(k=pl.int_range(100), v=1)}
    script = f"j = JOIN a BY {key}, b BY {key} PARALLEL 1;"
    (job,) = run(script, inputs=inputs, outputs="j", optimize=False).stats["jobs"]
    assert job["key"]["max_records"] == (many["k"] == 7).sum() + 1
    assert "hot_keys" in job["estimates"]
