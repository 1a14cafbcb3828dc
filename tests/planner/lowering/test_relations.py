"""Each relational operator, from the text of a script to its rows and their names."""

from collections import Counter

import pytest

from tests.support.scripts import rows, run

PETS = """
pets = VALUES ('ann', 'cat', 3), ('ann', 'dog', 5), ('bob', 'cat', 1), (null, 'eel', null)
    AS (owner, kind, age);
homes = VALUES ('ann', 'Oslo'), ('cy', 'Rome'), (null, 'Sea') AS (owner, city);
"""
ANN_CAT, ANN_DOG, BOB_CAT = ("ann", "cat", 3), ("ann", "dog", 5), ("bob", "cat", 1)
EEL = (None, "eel", None)
MATCHED = [(*ANN_CAT, "ann", "Oslo"), (*ANN_DOG, "ann", "Oslo")]
LEFT_ONLY = [(*BOB_CAT, None, None), (*EEL, None, None)]
RIGHT_ONLY = [(None, None, None, "cy", "Rome"), (None, None, None, None, "Sea")]

ANY_ORDER = {
    "GROUP": (
        "FOREACH (GROUP pets BY owner) GENERATE group, COUNT(pets), COUNT(pets.age), SUM(pets.age)",
        [("ann", 2, 2, 8), ("bob", 1, 1, 1), (None, 1, 0, None)],
    ),
    "GROUP by expressions": (
        "FOREACH (GROUP pets BY (SIZE(kind), age > 2)) GENERATE FLATTEN(group), COUNT(pets)",
        [(3, True, 2), (3, False, 1), (3, None, 1)],
    ),
    "GROUP by one key twice": (
        "FOREACH (GROUP pets BY (kind, kind)) GENERATE group.$1, COUNT($1)",
        [("cat", 2), ("dog", 1), ("eel", 1)],
    ),
    "GROUP ALL of nothing": (
        "FOREACH (GROUP (FILTER pets BY age > 9) ALL) GENERATE group, COUNT(pets), MAX(pets.age)",
        [("all", 0, None)],
    ),
    "COGROUP keeps nulls apart": (
        "FOREACH (COGROUP pets BY owner, homes BY owner) GENERATE group, COUNT(pets), COUNT(homes)",
        [("ann", 2, 1), ("bob", 1, 0), ("cy", 0, 1), (None, 1, 0), (None, 0, 1)],
    ),
    "COGROUP INNER": (
        "FOREACH (COGROUP pets BY owner INNER, homes BY owner) GENERATE group",
        [("ann",), ("bob",), (None,)],
    ),
    "COGROUP ALL": (
        "FOREACH (COGROUP pets ALL, homes ALL) GENERATE COUNT(pets), MIN(homes.city)",
        [(4, "Oslo")],
    ),
    "COGROUP flattened": (
        "FOREACH (COGROUP pets BY owner, homes BY owner) GENERATE FLATTEN(pets), FLATTEN(homes)",
        MATCHED,
    ),
    "JOIN": ("JOIN pets BY owner, homes BY owner", MATCHED),
    "JOIN LEFT": ("JOIN pets BY owner LEFT, homes BY owner", MATCHED + LEFT_ONLY),
    "JOIN RIGHT": ("JOIN pets BY owner RIGHT OUTER, homes BY owner", MATCHED + RIGHT_ONLY),
    "JOIN FULL": ("JOIN pets BY owner FULL, homes BY owner", MATCHED + LEFT_ONLY + RIGHT_ONLY),
    "JOIN SEMI": ("JOIN pets BY owner SEMI, homes BY owner", [ANN_CAT, ANN_DOG]),
    "JOIN ANTI": ("JOIN pets BY owner ANTI, homes BY owner", [BOB_CAT, EEL]),
    "JOIN with a hint": ("JOIN pets BY owner, homes BY owner USING 'replicated'", MATCHED),
    "JOIN with a partitioner": (
        "JOIN pets BY owner, homes BY owner PARTITION BY SIZE(owner) PARALLEL 3",
        MATCHED,
    ),
    "JOIN on tuples with nulls": (
        "JOIN pets BY TOTUPLE(owner, 1), homes BY TOTUPLE(owner, 1)",
        MATCHED,
    ),
    "JOIN of longs with doubles": (
        "JOIN pets BY age SEMI, (VALUES (3.0), (1.5) AS (x)) BY x",
        [ANN_CAT],
    ),
    "JOIN of three": (
        "JOIN pets BY owner, homes BY owner, (VALUES ('ANN') AS (up)) BY LOWER(up)",
        [(*row, "ANN") for row in MATCHED],
    ),
    "CROSS": (
        "FOREACH (CROSS (LIMIT pets 2), homes) GENERATE age, city",
        [(age, city) for age in (3, 5) for city in ("Oslo", "Rome", "Sea")],
    ),
    "DISTINCT": ("DISTINCT (FOREACH pets GENERATE owner)", [("ann",), ("bob",), (None,)]),
    "DISTINCT of maps": (
        "DISTINCT (VALUES (['a'#1, 'b'#2]), (['b'#2, 'a'#1]), (null) AS (m)); "
        "result = FOREACH result GENERATE m#'b'",
        [(2,), (None,)],
    ),
    "UNION widens": (
        "UNION (VALUES (1, null)), (VALUES (2.5, 'x'))",
        [(1.0, None), (2.5, "x")],
    ),
    "UNION ONSCHEMA": (
        "UNION ONSCHEMA (LIMIT homes 1), (VALUES (7, 'di') AS (n, owner))",
        [("ann", "Oslo", None), ("di", None, 7)],
    ),
    "CUBE": (
        "FOREACH (CUBE (FILTER pets BY kind != 'dog') BY ROLLUP(owner, kind))"
        " GENERATE FLATTEN(group), COUNT(cube)",
        [
            *[("ann", "cat", 1), ("bob", "cat", 1), ("unknown", "eel", 1)],
            *[("ann", None, 1), ("bob", None, 1), ("unknown", None, 1), (None, None, 3)],
        ],
    ),
    "CUBE keeps a null number apart from the total": (
        "FOREACH (CUBE pets BY CUBE(age)) GENERATE group.age, COUNT(cube)",
        [(1, 1), (3, 1), (5, 1), (None, 1), (None, 4)],
    ),
    "SAMPLE of all": ("SAMPLE pets 1", [ANN_CAT, ANN_DOG, BOB_CAT, EEL]),
    "SAMPLE of none": ("SAMPLE pets 0.0", []),
}

IN_ORDER = {
    "FILTER": ("FILTER pets BY age > 2 OR kind == 'eel'", [ANN_CAT, ANN_DOG, EEL]),
    "ORDER": ("ORDER pets BY age", [EEL, BOB_CAT, ANN_CAT, ANN_DOG]),
    "ORDER DESC": ("ORDER pets BY owner DESC, age DESC", [BOB_CAT, ANN_DOG, ANN_CAT, EEL]),
    "ORDER by an expression": ("ORDER pets BY -age", [EEL, ANN_DOG, ANN_CAT, BOB_CAT]),
    "ORDER by star": ("ORDER pets BY * DESC", [BOB_CAT, ANN_DOG, ANN_CAT, EEL]),
    "LIMIT": ("LIMIT (ORDER pets BY age DESC) 1 + 1", [ANN_DOG, ANN_CAT]),
    "LIMIT 0": ("LIMIT pets 0", []),
    "RANK": ("RANK homes", [(1, "ann", "Oslo"), (2, "cy", "Rome"), (3, None, "Sea")]),
    "RANK BY": (
        "FOREACH (RANK pets BY kind) GENERATE rank_pets, kind",
        [(1, "cat"), (1, "cat"), (3, "dog"), (4, "eel")],
    ),
    "RANK DENSE": (
        "FOREACH (RANK pets BY owner DESC DENSE) GENERATE $0",
        [(1,), (2,), (2,), (3,)],
    ),
    "ranges": ("FOREACH (LIMIT pets 1) GENERATE kind .., 0, .. $0", [("cat", 3, 0, "ann")]),
    "two bags flattened": (
        "FOREACH (VALUES (0)) GENERATE FLATTEN({1, 2}) AS a, FLATTEN({'x', 'y'}) AS b",
        [(1, "x"), (1, "y"), (2, "x"), (2, "y")],
    ),
    "an empty bag and a null one": (
        "FOREACH (VALUES (1, ''), (2, null), (3, 'a')) GENERATE $0, FLATTEN(WORDS($1))",
        [(2, None), (3, "a")],
    ),
    "a map flattened": ("FOREACH (VALUES (['k'#1])) GENERATE FLATTEN($0)", [("k", 1)]),
    "a type after AS": ("FOREACH (VALUES ('7')) GENERATE $0 AS n: long", [(7,)]),
    "cells of several types": ("VALUES (1), (2.5), (null), (4)", [(1.0,), (2.5,), (None,), (4.0,)]),
    "cells cast by AS": ("VALUES ('1'), (2) AS (n: long)", [(1,), (2,)]),
}

NAMES = {
    "JOIN pets BY owner, homes BY owner": "pets::owner kind age homes::owner city",
    "JOIN pets BY owner SEMI, homes BY owner": "owner kind age",
    "FOREACH pets GENERATE age+1, (double)age, UPPER(kind), $1, 1, 1": (
        "age+1 age UPPER(kind) kind 1 1_2"
    ),
    "FOREACH (JOIN pets BY owner, homes BY owner) GENERATE pets::age*pets::age": "age*age",
    "GROUP pets BY owner": "group pets",
    "GROUP pets BY UPPER(owner) AS who": "who pets",
    "FOREACH (GROUP pets BY (owner, UPPER(kind))) GENERATE FLATTEN(group)": "owner UPPER(kind)",
    "FOREACH (GROUP pets BY kind) GENERATE FLATTEN(pets.(age, owner)), SUM(pets.age)": (
        "age owner SUM(pets.age)"
    ),
    "UNION ONSCHEMA (JOIN (FOREACH pets GENERATE age) BY age, homes BY 1), pets": (
        "age owner city kind"
    ),
    "CUBE pets BY CUBE(kind)": "group cube",
}


@pytest.mark.parametrize(("relation", "expected"), ANY_ORDER.values(), ids=ANY_ORDER)
def test_rows_in_any_order(relation, expected):
    assert Counter(rows(f"{PETS} result = {relation};")) == Counter(expected)


@pytest.mark.parametrize(("relation", "expected"), IN_ORDER.values(), ids=IN_ORDER)
def test_rows_in_order(relation, expected):
    assert rows(f"{PETS} result = {relation};") == expected


@pytest.mark.parametrize(("relation", "expected"), NAMES.items())
def test_names_of_output_columns(relation, expected):
    result = run(f"{PETS} result = {relation};", outputs=["result"])["result"]
    assert result.to_polars().columns == expected.split()


def test_an_alias_keeps_its_old_meaning_for_earlier_uses():
    script = "a = VALUES (1) AS (n); b = a; a = FOREACH a GENERATE n + 1 AS n; UNION b, @;"
    assert sorted(rows(script)) == [(1,), (2,)]


def test_a_relation_of_one_row_is_a_scalar():
    total = "total = FOREACH (GROUP pets ALL) GENERATE SUM(pets.age) AS age, 2 AS most;"
    script = f"""{PETS} {total}
        old = FILTER pets BY age * 3 >= total.age;
        shares = FOREACH (LIMIT old total.most) GENERATE age, total.age, age / total.$0;"""
    assert rows(script) == [(3, 9, 3 / 9), (5, 9, 5 / 9)]


def test_a_scalar_without_a_row_is_null():
    assert rows(f"{PETS} none = LIMIT homes 0; FOREACH (LIMIT pets 1) GENERATE none.city;") == [
        (None,)
    ]


def test_split_gives_otherwise_the_rows_whose_conditions_are_null():
    script = f"{PETS} SPLIT pets INTO young IF age < 4, cats IF kind == 'cat', rest OTHERWISE;"
    result = run(script, outputs=["young", "cats", "rest"])
    assert result["young"].rows() == result["cats"].rows() == [ANN_CAT, BOB_CAT]
    assert result["rest"].rows() == [ANN_DOG, EEL]


def test_a_random_split_puts_each_row_on_one_side():
    script = """
        numbers = FOREACH (VALUES (0)) GENERATE FLATTEN(RANGE(0, 200)) AS n;
        SPLIT numbers INTO heads IF RANDOM() < 0.5, tails OTHERWISE;"""
    result = run(script, outputs=["heads", "tails"])
    heads, tails = result["heads"].rows(), result["tails"].rows()
    assert heads and tails and sorted(heads + tails) == [(n,) for n in range(200)]


NESTED = {
    "top": ("s = ORDER pets BY age DESC; t = LIMIT s 1; GENERATE FLATTEN(t.kind)", [("dog",)]),
    "filter": ("f = FILTER pets BY age > 3 OR kind == group; GENERATE COUNT(f)", [(1,)]),
    "filter on a local": (
        "mean = AVG(pets.age); f = FILTER pets BY age <= mean; GENERATE SUM(f.age)",
        [(4,)],
    ),
    "a field before a local": (
        "age = pets.age; f = FILTER pets BY age > 1; GENERATE COUNT(f), COUNT(age)",
        [(2, 3)],
    ),
    "distinct": ("d = DISTINCT pets.kind; GENERATE COUNT(d)", [(3,)]),
    "foreach": (
        "s = ORDER pets BY age; l = LIMIT s 2; e = FOREACH l GENERATE UPPER(kind) AS up, age + 1;"
        " GENERATE FLATTEN(e)",
        [("EEL", None), ("CAT", 2)],
    ),
    "foreach with flatten": (
        "e = FOREACH pets GENERATE age, FLATTEN(RANGE(0, age)) AS n; GENERATE SUM(e.n), COUNT(e)",
        [(13, 10)],
    ),
    "cross": (
        "young = FILTER pets BY age < 4; c = CROSS young, pets;"
        " older = FILTER c BY pets::age > young::age; GENERATE COUNT(c), COUNT(older)",
        [(8, 3)],
    ),
    "a local is drawn once": (
        "r = RANDOM(); e = FOREACH pets GENERATE r; d = DISTINCT e; GENERATE COUNT(d), r - r",
        [(1, 0.0)],
    ),
    "a local fails only where it is used": (
        "n = (long)MAX(pets.kind); GENERATE (COUNT(pets) > 9 ? n : 0)",
        [(0,)],
    ),
}


@pytest.mark.parametrize(("block", "expected"), NESTED.values(), ids=NESTED)
def test_nested_foreach(block, expected):
    assert rows(f"{PETS} g = GROUP pets ALL; r = FOREACH g {{ {block}; }}") == expected


VALUES = {
    "(n > 1 ? 'big' : 'small')": ["big", "small"],
    "CASE n WHEN 1 THEN 0 WHEN 2 THEN 0.5 END": [0.5, None],
    "CASE WHEN n IS NULL THEN 0 ELSE 6 DIV n END": [3, 0],
    "n IN (1, 2) AND NOT n BETWEEN 3 AND 4": [True, None],
    "n IS NULL OR 4 % n == 0": [True, True],
    "(n, 'x').$0 - -n": [4, None],
    "['a'#n]#'a'": [2, None],
    "SIZE({(n, 1), (2, 2)}.$1)": [2, 2],
    "(5)": [5, 5],
    "CAST(n AS string) MATCHES '[0-9]'": [True, None],
    "DATE '2020-01-02' < DATE '2020-02-01'": [True, True],
}


@pytest.mark.parametrize(("expression", "expected"), VALUES.items())
def test_expressions(expression, expected):
    found = rows(f"FOREACH (VALUES (2), (null) AS (n)) GENERATE {expression};")
    assert found == [(value,) for value in expected]


def test_a_nested_foreach_may_make_rows_without_fields():
    block = "{ none = FOREACH pets GENERATE FLATTEN(()); GENERATE SIZE(none); }"
    assert rows(f"{PETS} r = FOREACH (GROUP pets ALL) {block}") == [(4,)]


@pytest.mark.parametrize(
    "script",
    [
        "TABLE t: sum[m]; FOREACH maps { EMIT t[m] <- 1; }",
        "TABLE t: unique; FOREACH maps { EMIT t <- m; }",
        "TABLE t: APPROX unique; FOREACH maps { EMIT t <- m; }",
        "TABLE t: set(5); FOREACH maps { EMIT t <- m; }",
        "TABLE t: top(5); FOREACH maps { EMIT t <- m; }",
        "TABLE t: APPROX top(5); FOREACH maps { EMIT t <- (m, 1); }",
        "TABLE t: distinctsample(5); FOREACH maps { EMIT t <- m; }",
        "TABLE t: inversehistogram(5); FOREACH maps { EMIT t <- m; }",
        "ORDER (FOREACH (CUBE maps BY CUBE(m)) GENERATE COUNT(cube) AS n) BY n;",
    ],
)
def test_the_order_of_its_entries_does_not_set_a_map_apart(script):
    def given(second):
        return rows(f"maps = VALUES (['a'#1, 'b'#2]), ({second}) AS (m); {script}")

    assert given("['b'#2, 'a'#1]") == given("['a'#1, 'b'#2]")
