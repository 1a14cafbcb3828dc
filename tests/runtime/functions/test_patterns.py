"""Java's regular expressions, on both engines."""

import itertools
import re

import polars as pl
import pytest

from mrflow.runtime.core.types import LONG, STRING
from mrflow.runtime.expressions.prepared import Prepared
from mrflow.runtime.expressions.scope import repeated
from mrflow.runtime.functions.regex.searches import Contains, FindAll, Replace, Split
from mrflow.runtime.functions.regex.syntax import translate
from tests.support.expressions import Bad, agrees, answer, bound, table, values
from tests.support.scripts import rows


@pytest.mark.parametrize(
    ("pattern", "native", "matching", "others"),
    [
        (r"\d+", True, ["42"], ["\u0664"]),
        (r"(?U)\d\w", True, ["\u0664é"], ["4-"]),
        (r"\w\b.", True, ["aé", "a "], ["ab"]),
        (r"[\w-.]+", True, ["a-b.c"], ["a/b"]),
        (r"[+--]", True, ["+", ",", "-"], ["."]),
        (r"[-a][^\s,][]x][^]]", True, ["-b]c"], ["a ]c", "abx]"]),
        (r"[a-z&&[^aeiou]]", True, ["b"], ["a"]),
        (r"[~~|||&]", True, ["~", "|", "&"], ["a"]),
        (r"[\D][^\W]", True, ["aa"], ["1a", "a-"]),
        (r"\Q1+(\E\<\>\/\"", True, ['1+(<>/"'], ["11"]),
        (r"\p{Alpha}\p{Punct}\P{Digit}\p{L}\p{IsGreek}", True, ["a!aéλ"], ["é!aéλ"]),
        (r"\x41\u0042\0103\x{44}\e\cI\uD83D\uDE00", True, ["ABCD\x1b\t😀"], []),
        (r"a.b", True, ["a b"], ["a\rb", "a\u2028b"]),
        (r"(?s:.).", True, ["\n."], [".\n"]),
        (r"(?i)a(?-i)b", True, ["Ab"], ["AB"]),
        ("(?x) a b  # comment\n \\ c", True, ["ab c"], ["a b c"]),
        (r"a\hb\R}]", True, ["a\u00a0b\r\n}]"], []),
        (r"(?<n>a)b{2,3}?", True, ["abb"], ["ab"]),
        (r"(?!ab)\w+", False, ["ba"], ["abc"]),
        (r".*(?<=a|bc)\b", False, ["xbc"], ["xb"]),
        (r"(\w)\1(?<x>.)\k<x>", False, ["aa--"], ["ab--"]),
        (r"a*+a", False, [], ["aa"]),
        (r"(?>a|ab)c", False, ["ac"], ["abc"]),
        (r"\p{InGreek}", False, ["λ"], ["a"]),
    ],
)
def test_syntax(pattern, native, matching, others):
    regex = translate(pattern)
    assert regex.native == native
    texts, expected = [*matching, *others], [True] * len(matching) + [False] * len(others)
    assert [regex.whole().compiled().search(text) is not None for text in texts] == expected
    assert values("s MATCHES p", s=(STRING, texts), p=(STRING, [pattern] * len(texts))) == expected


@pytest.mark.parametrize(
    "pattern", ["(", ")", "a)(", "[a", "*a", "a\\", r"\y", "(?z)", r"\2", "[z-a]"]
)
def test_a_malformed_pattern_is_a_bad_record(pattern):
    columns = {"s": (STRING, ["a", "a", "a"]), "p": (STRING, [pattern, "a", None])}
    assert values("s MATCHES p", **columns) == [Bad("an argument is not valid"), True, None]


@pytest.mark.parametrize(
    "pattern", ["a", "aa", "(a)|(,)", "(a+),?", "^(a)", "(b)$", r"\b(a)", "a+?"]
)
def test_both_engines_agree(pattern):
    texts = ["".join(t) for n in range(5) for t in itertools.product("ab,", repeat=n)]
    regex = translate(pattern)
    group = min(1, len(regex.groups))
    searches = [
        Contains(regex),
        FindAll(regex, group),
        Replace.of(regex, rf"<${group}\$>"),
        Replace.of(regex, "-"),
        *(Split(regex, limit) for limit in (-1, 1, 2, 3)),
    ]
    for search in filter(lambda search: search.native, searches):
        fast = pl.select(search.fast(pl.lit(pl.Series(texts)))).to_series().to_list()
        assert fast == [search.slow(regex.compiled(), text) for text in texts], search


CASES = r"""
    both REPLACE('baaac', 'a*', 'X') => 'XbXXcX'
    both REPLACE('a.b', '\\.', '\\$') => 'a$b'
    both REPLACE('ab', '(a)(x)?', '$2$10') => 'a0b'
    both REPLACE('ab', '(?<first>a)', '<\${first}>') => '<a>b'
    both REPLACE('fooBar', '(?=[A-Z])', '_') => 'foo_Bar'
    pig  REPLACE('a', 'a', '$1') => null
    mrf  REPLACE('a', 'a', '$1') => rejected: names no group
    pig  STRSPLIT('a b  c') => ('a', 'b', '', 'c')
    pig  STRSPLIT(',a,,', ',', -1) => ('', 'a', '', '')
    pig  STRSPLIT(',,', ',') => ()
    pig  STRSPLIT('', ',') => ('')
    pig  STRSPLIT('abc', '') => ('a', 'b', 'c')
    pig  STRSPLIT('a|b', '|') => ('a', '|', 'b')
    pig  STRSPLIT('a|b', '\\|').$1 => 'b'
    pig  STRSPLIT('a,"b,c"', ',(?=([^"]*"[^"]*")*[^"]*$)') => ('a', '"b,c"')
    pig  STRSPLIT('a', '[') => null
    pig  REGEX_EXTRACT('ab', '(a)', 2) => null
    mrf  REGEX_EXTRACT('ab', '(a)', 2) => rejected: has no group 2
    both REGEX_EXTRACT('ab', 'x', 0) => null
    both REGEX_EXTRACT_ALL('ab', '(a)') => null
    both REGEX_EXTRACT_ALL('b', '(a)?b') => (null)
    both REGEX_EXTRACT_ALL('ab', '(a|ab)') => ('ab')
    pig  REGEX_SEARCH('a', '(b)') => null
"""


@pytest.mark.parametrize(("expression", "pig", "expected"), table(CASES))
def test_function(expression, pig, expected):
    found = answer(expression, pig)
    assert agrees(found, expected), found


def test_settings_may_differ_from_row_to_row():
    texts, patterns = ["a1", "b2", "c3", None], [r"(\w)(\d)", r"(?<=b)(\d)", r"(\w)(\d)", "(a)"]
    columns = {"s": (STRING, texts), "p": (STRING, patterns), "g": (LONG, [1, 1, 2, 1])}
    assert values("REGEX_EXTRACT(s, p, g)", **columns) == ["a", "2", "3", None]


def test_extracts_of_one_pattern_share_the_match():
    calls = [bound(rf"REGEX_EXTRACT(s, '(\\w+) (\\d+)', {n})", s=STRING) for n in (1, 2)]
    assert [str(shared) for shared in repeated(calls)] == [r"MATCH(s, '(\\w+) (\\d+)')"]


def test_define_chooses_between_a_whole_match_and_a_search():
    script = """
        DEFINE whole REGEX_EXTRACT('true');
        DEFINE anywhere REGEX_EXTRACT_ALL('false');
        r = FOREACH t GENERATE whole(s, '(a)', 1), anywhere(s, '(a)').$0;
    """
    assert rows(script, pig=True, inputs={"t": [{"s": "ab"}]}) == [(None, "a")]


@pytest.mark.parametrize("read", ["0", "1", "3", "21", "013", "0123"])
def test_a_step_captures_only_the_groups_that_it_reads(read):
    pattern, texts = r"[(](a)?(?:\((b(c*))|x)", ["(a(bcc", "-((b", "(x", "none", None]
    written = pattern.replace("\\", "\\\\")
    calls = [f"REGEX_EXTRACT(s, '{written}', {n})" for n in read]
    matches = [text and re.search(pattern, text) for text in texts]
    found = rows(
        f"b = FOREACH a GENERATE {', '.join(calls)};", inputs={"a": pl.DataFrame({"s": texts})}
    )
    assert found == [tuple(match and match[int(n)] for n in read) for match in matches]
    outputs = Prepared({call: bound(call, s=STRING) for call in calls}).outputs
    assert {each.of.type.names for each in outputs.values()} == {tuple(sorted(read))}


def test_a_search_of_what_another_search_found():
    inner = r"REGEX_EXTRACT(s, '(\\w+)=(\\w+)', {})"
    script = rf"""b = FOREACH a GENERATE {inner.format(1)},
        REGEX_EXTRACT({inner.format(2)}, '(a*)(\\d)', 2), REGEX_EXTRACT_ALL(s, '(.)(x)?(.*)').$2;"""
    assert rows(script, inputs={"a": pl.DataFrame({"s": ["k=aa7", ""]})}) == [
        ("k", "7", "=aa7"),
        (None,) * 3,
    ]
