"""The help of each statement: its form, what it does, and an example that the tests run."""

# What the examples work on.
PETS = (
    "pets = VALUES ('ann', 'cat', 3), ('ann', 'dog', 5), ('bob', 'cat', 1) AS (owner, kind, age);"
)

STATEMENTS = {
    "LOAD": (
        "LOAD 'path' [USING format(..)] [AS (name: type, ..)] [SORTED BY fields]",
        "Reads a file, a folder, a pattern or a URL. The extension chooses the format, and without"
        " AS the fields and their types are inferred.",
        "STORE pets INTO 'pets.csv';\nDUMP (LOAD 'pets.csv');",
    ),
    "STORE": (
        "STORE a INTO 'path' [USING format(..)] [PARTITIONED BY fields]"
        " [APPEND | OVERWRITE [PARTITIONS]];",
        "Writes a file or a folder. A reader sees all of the change or none of it.",
        "STORE pets INTO 'pets' PARTITIONED BY kind OVERWRITE PARTITIONS;",
    ),
    "VALUES": (
        "VALUES (value, ..), .. [AS (names)]",
        "The rows that are spelled out.",
        "DUMP (VALUES (1, 'one'), (2, 'two') AS (n, word));",
    ),
    "FILTER": (
        "FILTER a BY condition",
        "The rows for which the condition is true, as SQL's WHERE and HAVING.",
        "DUMP (FILTER pets BY age > 2 AND kind IN ('cat', 'dog'));",
    ),
    "FOREACH": (
        "FOREACH a [{ name = ..; ..] GENERATE item [AS name], .. [}]",
        "A new row for each row, as SQL's SELECT. `* EXCEPT (x)` is every field but x.",
        "DUMP (FOREACH pets GENERATE UPPER(kind) AS kind, age * 12 AS months);",
    ),
    "FLATTEN": (
        "GENERATE FLATTEN(bag or tuple) [AS (names)]",
        "Spreads a tuple into fields, and a bag or a map into rows, as SQL's UNNEST.",
        "DUMP (FOREACH pets GENERATE owner, FLATTEN({1, 2}) AS n);",
    ),
    "GROUP": (
        "GROUP a BY keys | GROUP a ALL",
        "A row for each key, with the field `group` and a bag of its rows, to aggregate.",
        "DUMP (FOREACH (GROUP pets BY kind) GENERATE group, COUNT(pets), MAX(pets.age));",
    ),
    "COGROUP": (
        "COGROUP a BY keys, b BY keys",
        "A row for each key, with a bag for each input.",
        "cats = FILTER pets BY kind == 'cat';\nDUMP (COGROUP pets BY owner, cats BY owner);",
    ),
    "JOIN": (
        "JOIN a [BY keys] [LEFT | RIGHT | FULL | SEMI | ANTI], b [BY keys] [ON | ASOF condition]",
        "The pairs of rows that match. ASOF takes only the nearest, by an inequality.",
        "homes = VALUES ('ann', 'Oslo') AS (name, city);\n"
        "DUMP (JOIN pets BY owner LEFT, homes BY name);",
    ),
    "CROSS": ("CROSS a, b", "All pairs of rows.", "DUMP (CROSS pets, (VALUES (1), (2) AS (n)));"),
    "UNION": (
        "UNION [ONSCHEMA] a, b",
        "The rows of both, duplicates included. ONSCHEMA matches fields by name.",
        "DUMP (UNION pets, pets);",
    ),
    "DISTINCT": (
        "DISTINCT a [BY keys [ORDER BY keys]]",
        "Each row once or, with BY, the first row of each key.",
        "DUMP (DISTINCT pets BY owner ORDER BY age DESC);",
    ),
    "ORDER": (
        "ORDER a BY key [DESC] [NULLS FIRST | LAST], ..",
        "Sorts the rows. Null is the smallest value.",
        "DUMP (ORDER pets BY age DESC, kind);",
    ),
    "LIMIT": ("LIMIT a count", "The first rows.", "DUMP (LIMIT (ORDER pets BY age) 2);"),
    "SAMPLE": (
        "SAMPLE a share [SEED number]",
        "Each row with that probability. With a seed, the same rows in every run.",
        "DUMP (SAMPLE pets 0.5 SEED 7);",
    ),
    "RANK": (
        "RANK a [BY keys [DENSE]]",
        "Numbers the rows from 1, in a new first field.",
        "DUMP (RANK pets BY age DESC);",
    ),
    "OVER": (
        "f(..) OVER ([PARTITION BY keys] [ORDER BY keys] [ROWS | RANGE BETWEEN .. AND ..])",
        "A window: any aggregate, or ROW_NUMBER, RANK, DENSE_RANK, NTILE, LAG, LEAD, FIRST_VALUE or"
        " LAST_VALUE, over the rows around each row.",
        "DUMP (FOREACH pets GENERATE *, SUM(age) OVER (PARTITION BY owner ORDER BY age) AS ages);",
    ),
    "CUBE": (
        "CUBE a BY CUBE(fields) | ROLLUP(fields)",
        "Groups at several levels. The bag is called `cube`.",
        "DUMP (FOREACH (CUBE pets BY ROLLUP(owner, kind)) GENERATE FLATTEN(group), COUNT(cube));",
    ),
    "PIVOT": (
        "PIVOT a ON field IN (values) USING aggregate [GROUP BY keys]",
        "A column for each of the values.",
        "DUMP (PIVOT pets ON kind IN ('cat', 'dog') USING SUM(pets.age) GROUP BY owner);",
    ),
    "UNPIVOT": (
        "UNPIVOT a ON fields [AS (name, value)]",
        "A row for each of the fields.",
        "DUMP (UNPIVOT pets ON owner, kind);",
    ),
    "SPLIT": (
        "SPLIT a INTO b IF condition, c OTHERWISE;",
        "Assigns several aliases. A row goes to each whose condition is true.",
        "SPLIT pets INTO young IF age < 4, old OTHERWISE;\nDUMP old;",
    ),
    "ASSERT": (
        "ASSERT a BY condition [, 'message'];",
        "Makes a bad record of each row for which the condition is not true.",
        "ASSERT pets BY age >= 0, 'a negative age';",
    ),
    "STREAM": (
        "STREAM a THROUGH `command` [AS (fields)]",
        "What a command prints for the rows, which it gets as tab-separated lines.",
        "DUMP (STREAM pets THROUGH `cut -f 2`);",
    ),
    "TABLE": (
        "TABLE name: kind[(size)][[indices]];  FOREACH a { EMIT name[index] <- value; }",
        "Declares an aggregate, such as a sum or the top values, that EMIT adds to.",
        "TABLE ages: sum[kind];\nFOREACH pets { EMIT ages[kind] <- age; }\nDUMP ages;",
    ),
    "REPEAT": (
        "REPEAT most { statements } [UNTIL condition;]",
        "A loop. An alias that exists before it and is assigned in it carries into the next round.",
        "REPEAT 2 { pets = FOREACH pets GENERATE owner, kind, age + 1 AS age; }\nDUMP pets;",
    ),
    "DUMP": ("DUMP a;", "Prints the rows.", "DUMP pets;"),
    "DESCRIBE": ("DESCRIBE a;", "Prints the fields and their types.", "DESCRIBE pets;"),
    "EXPLAIN": ("EXPLAIN a;", "Prints the plan and its jobs.", "EXPLAIN pets;"),
    "ILLUSTRATE": (
        "ILLUSTRATE a;",
        "Prints the first rows of each relation on the way.",
        "ILLUSTRATE pets;",
    ),
    "DEFINE": (
        "DEFINE name(parameters) RETURNS aliases { statements };  DEFINE name f('argument');",
        "Makes a macro, or names a function or a format together with its arguments.",
        "DEFINE old(a) RETURNS b { $b = FILTER $a BY age > 4; };\nfound = old(pets);\nDUMP found;",
    ),
    "REGISTER": (
        "REGISTER 'file.py' [AS namespace];",
        "Runs a Python file, whose functions the script can then call.",
        "REGISTER 'udfs.py';\nDUMP (FOREACH pets GENERATE twice(age));",
    ),
    "IMPORT": ("IMPORT 'file';", "Reads the macros of another file.", "IMPORT 'macros.mrf';"),
    "SET": (
        "SET key value;",
        "Sets `cache` to a folder, `default_parallel` to a number of reducers, or the time zone.",
        "SET cache 'cache';",
    ),
}
ALSO = {"EMIT": "TABLE", "GENERATE": "FOREACH", "ASOF": "JOIN", "WINDOW": "OVER", "UNTIL": "REPEAT"}
