import subprocess

import pytest

from mrflow.grammar.parser import parse
from mrflow.grammar.source import Source
from tests.support.syntax_text import rejection, shown, statements

AWKWARD = [
    "two  words",
    "it's",
    'say "x"',
    "back\\slash\\",
    "$other ${other}",
    "a; echo b | cat\necho c",
    "$(echo a) `echo b` *",
    "",
]


def path_of(text, **options):
    return statements(text, **options)[-1].relation.path.value


@pytest.mark.parametrize("value", AWKWARD)
def test_a_value_stays_text_in_a_string_and_one_argument_of_a_command(value):
    assert path_of("a = LOAD '<$p>';", parameters={"p": value}) == f"<{value}>"
    assert path_of("%declare q '$p'\na = LOAD '$q';", parameters={"p": value}) == value
    assert statements("rmf $p '$p'", parameters={"p": value})[0].arguments == (value, value)


@pytest.mark.parametrize("value", AWKWARD)
@pytest.mark.parametrize("word", ["x$p", "'x$p'", '"x$p"', '"$(printf %s x$p)"', "\"\"x'${p}'"])
def test_a_value_stays_data_in_a_shell(word, value):
    command = f"printf '[%s]' {word}"
    line, stream, load = statements(
        f"sh {command}\nb = STREAM a THROUGH `{command}`;\n%declare q `{command}`\nc = LOAD '$q';",
        parameters={"p": value},
        run_commands=True,
    )
    assert line.command == stream.relation.command
    printed = subprocess.check_output(line.command.text, shell=True, text=True)
    assert printed == load.relation.path.value == f"[x{value}]"


def test_plain_values_and_the_shell_s_own_variables_are_left_readable():
    (line,) = statements(
        r"sh awk '{print $1}' $p \$HOME $(($n + 1))", parameters={"p": "a/b", "n": "2"}
    )
    assert line.command.text == "awk '{print $1}' a/b $HOME $((2 + 1))"


def test_shell_arithmetic_takes_only_integers():
    assert rejection("sh echo $((1 + $n))", parameters={"n": "a[0]"}).code == "bad-parameter"


def test_outside_quotes_a_value_is_script_text_in_pig():
    parameters = {"r": "a", "c": "x == 'y'", "n": "5"}
    text = r"${r}_2 = FILTER $r BY $c AND $$n > 0.$n AND \$0 == '\$r$'; -- $undefined"
    assert shown(text, parameters=parameters, pig=True) == (
        "Assign(a_2 Filter(a And([Compare(== x 'y') Compare(> $5 0.5) Compare(== $0 '$r$')])))"
    )


def test_priorities(tmp_path):
    first, second = tmp_path / "first", tmp_path / "second"
    first.write_text("# note\n\na = file\nb=file\r\nc = first\ne = '$b 1' # note\n")
    second.write_text("c = second file\n")
    text = (
        '%declare a declared\n%default b no\n%default c no\n%default d "one";\n%default d two\n'
        "x = LOAD '$a,$b,$c,$d,$e';"
    )
    given = {"a": "given", "b": "given"}
    assert path_of(text, parameters=given, parameter_files=[first, second]) == (
        "declared,given,second file,one,given 1"
    )


def test_a_directive_applies_from_its_line_onward():
    text = "%declare p a\nx = LOAD '$p';\n%DECLARE p '$p\\t'\ny = LOAD '$p';"
    assert shown(text) == "Assign(x Load('a')); Assign(y Load('a\\t'))"


def test_errors_point_into_the_text_as_written(tmp_path):
    diagnostic = rejection("a = LOAD '$long/$yaer';", parameters={"long": "x\n" * 9, "year": "1"})
    assert (str(diagnostic.span), diagnostic.hint) == ("<script>:1:17", "did you mean `$year`?")
    assert rejection("b = LIMIT a $n;", parameters={"n": "1 2"}).span.text == "$n"
    (tmp_path / "bad").write_text("a = 1\nb 2\n")
    assert rejection("", parameter_files=[tmp_path / "bad"]).span.line == 2
    assert rejection("", parameter_files=[tmp_path / "none"]).code == "unreadable-file"


def test_back_ticks_run_only_when_allowed(tmp_path):
    source, marker = Source("%declare n `touch $f; echo 7`\nb = LIMIT a $n;"), tmp_path / "ran"
    checked = parse(source, parameters={"f": str(marker)})
    assert [warning.code for warning in checked.warnings] == ["command-not-run"]
    assert not marker.exists()
    ran = parse(source, parameters={"f": str(marker)}, run_commands=True)
    assert (ran.statements[0].relation.count.value, ran.warnings, marker.exists()) == (7, (), True)


def test_back_ticks_in_a_given_value_or_an_unused_default_do_not_run():
    text = "%default p `exit 1`\na = LOAD '$p';"
    assert path_of(text, parameters={"p": "`exit 1`"}, run_commands=True) == "`exit 1`"


def test_a_failing_command_is_reported():
    diagnostic = rejection("%declare p `echo why >&2; exit 3`", run_commands=True)
    assert diagnostic.message == "the command failed with exit code 3: why"


def test_doubling_values_are_refused():
    assert rejection("%declare p x\n" + "%declare p '$p$p'\n" * 100).code == "too-large"


def test_a_date_outside_quotes_is_not_taken_for_arithmetic():
    found = rejection("b = FOREACH a GENERATE $day;", parameters={"day": "2020-01-02"})
    assert found.hint == "write `DATE '$day'`"
