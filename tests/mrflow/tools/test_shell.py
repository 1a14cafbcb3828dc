"""The shell, through a pipe and through a real terminal."""

import os
import sys
from pathlib import Path

import pexpect
import pyte
import pytest

from tests.support.scripts import run_cli, write

pytestmark = pytest.mark.usefixtures("folder")


def test_statements_from_a_pipe():
    script = """%declare step 2
        a = VALUES (1)
            AS (n);
        REPEAT 9 { a = FOREACH a GENERATE n * $step AS n; }
        UNTIL a.n > 5;
        REPEAT 1 { a = FOREACH a GENERATE n + 1 AS n; }
        DUMP a
        b = a;
        b = FILTER a BY m > 1;
        DUMP b;
        a
        quit
        DUMP a;"""
    result = run_cli("shell", stdin=script)
    assert result.out == "n\n9\nn\n-\n9\n(1 row)\n"
    assert result.code == 1 and "no field `m`" in result.err and "no relation `b`" in result.err


def test_pigs_mode_starts_grunt():
    assert run_cli("-x", "local", stdin="a = VALUES (1, 'x');\nDUMP a;\n").out == "(1,x)\n"


class Terminal:
    def __init__(self):
        variables = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
        self.child = pexpect.spawn(sys.executable, ["-m", "mrflow", "shell"], env=variables)
        self.screen = pyte.Screen(80, 24)
        self.stream = pyte.ByteStream(self.screen)

    def type(self, keys, until):
        self.child.send(keys)
        while not "\n".join(map(str.rstrip, self.screen.display)).rstrip().endswith(until):
            self.stream.feed(self.child.read_nonblocking(4096, timeout=60))


def test_a_conversation_on_a_terminal(state):
    slow = "import time\ndef slow(n: int) -> int:\n  print('going', flush=True)\n  time.sleep(99)\n"
    write({"pets.csv": "kind,age\ncat,3\n", "slow.py": slow})
    terminal = Terminal()
    with terminal.child:
        terminal.type("", "mrflow>")
        terminal.type("pets = LOAD 'pe\t", "LOAD 'pets.csv")
        terminal.type("'\r", "..")
        row = terminal.screen.cursor.y - 1
        load = terminal.screen.buffer[row][terminal.screen.display[row].index("LOAD")]
        assert load.fg != "default"
        terminal.type(";\r", ".. ;\nmrflow>")
        terminal.type("REGISTER 'slow.py';\r", "'slow.py';\nmrflow>")
        terminal.type("DUMP (FOREACH pe\t", "pets")
        terminal.type(" GENERATE slo\t", "slow")
        terminal.type("(ag\t", "(age")
        terminal.type("));\r", "going")
        terminal.type("\x03", "interrupted\nmrflow>")
        terminal.type("pets\r", "cat     3\n(1 row)\nmrflow>")
        terminal.type("\x1b[A", "mrflow> pets")
        terminal.type("\x03", "pets\nmrflow>")
        terminal.child.sendeof()
        terminal.child.expect(pexpect.EOF)
    assert terminal.child.exitstatus == 0
    assert "REGISTER" in Path(state, "shell-history").read_text()
