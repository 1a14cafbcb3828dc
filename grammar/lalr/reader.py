"""Parses a scanner's lexemes, and stops at the end of one statement.

Statements are read one by one because each can change how the next is scanned: an IMPORT may
bring a `%default` with it.
"""

from __future__ import annotations

from dataclasses import replace

from mrflow.grammar import limits
from mrflow.grammar.diagnostics import Rejected
from mrflow.grammar.lalr.keywords import terminal_of
from mrflow.grammar.lalr.tables import Stack, tables, transition
from mrflow.grammar.lalr.trees import Forest, Tree
from mrflow.grammar.text.scanner import END, Lexeme, Scanner, unclosed

# Nesting without brackets, as in `NOT NOT ..`, is stopped here before it costs quadratic time.
_STACK_LIMIT = 10 * limits.NESTING
# As in Pig's shell, the end of the line ends these.
_LINE_STATEMENTS = frozenset({"DUMP", "DESCRIBE", "EXPLAIN", "ILLUSTRATE"})
_AFTER_A_BLOCK = frozenset({"until", "parallel"})


def read_statement(scanner: Scanner, *, pig: bool) -> Tree | None:
    """The next statement, or None at the end of the text."""
    reader = _Reader(scanner, "statement", pig)
    return reader.finish() if reader.read_statement() else None


def read_lexemes(scanner: Scanner, *, pig: bool) -> list[tuple[Lexeme, str]]:
    """Those of the next statement, each with the terminal that it is read as."""
    reader = _Reader(scanner, "statement", pig)
    reader.read_statement()
    return list(zip(reader.lexemes, reader.terminals, strict=True))


def read_whole(scanner: Scanner, rule: str, *, pig: bool) -> Tree:
    """All of the text, as one `rule` of the grammar."""
    reader = _Reader(scanner, rule, pig)
    while scanner.peek().kind != END or not reader.accepts(END):
        reader.feed(reader.take())
    return reader.finish()


class _Reader:
    def __init__(self, scanner: Scanner, start: str, pig: bool) -> None:
        self._scanner = scanner
        self._pig = pig
        self._tables = tables()
        self._stack: Stack = (self._tables.start_states[start],)
        self._stack_before_last: Stack = self._stack
        self._forest = Forest()
        self.lexemes: list[Lexeme] = []
        self.terminals: list[str] = []
        self._brackets: list[Lexeme] = []
        self._in_constructor = False
        self._long_string: Lexeme | None = None

    def accepts(self, terminal: str) -> bool:
        quickly = self._tables.may_accept(self._stack, terminal)
        return quickly and self._tables.after(self._stack, terminal) is not None

    def read_statement(self) -> bool:
        """False at the end of the text."""
        if (lexeme := self.take()).kind == END:
            return False
        self.feed(lexeme)
        while not self._statement_is_whole():
            self.feed(self.take())
        return True

    def _statement_is_whole(self) -> bool:
        if not self.accepts(END):
            return False
        return self.terminals[-1] != "RBRACE" or self._scanner.next_word() not in _AFTER_A_BLOCK

    def take(self) -> Lexeme:
        """The next lexeme, of whichever shape the grammar has a place for."""
        scanner = self._scanner
        if self.accepts("COMMAND_LINE") and (command := scanner.take_command_line()):
            return command
        if self.accepts("MACRO_BODY") and (body := scanner.take_macro_body()):
            return body
        by_line = len(self.terminals) > 1 and self.terminals[0] in _LINE_STATEMENTS
        if by_line and scanner.line_ends() and self.accepts("SEMICOLON"):
            return Lexeme("SYMBOL", ";", self.lexemes[-1].span)
        return scanner.take()

    def feed(self, lexeme: Lexeme) -> None:
        terminal = terminal_of(lexeme, self._stack, self._scanner, self._tables, self._pig)
        self._check_line_breaks(lexeme, terminal)
        if (stack := self._reduce_before(terminal)) is None:
            raise self._mistake(lexeme)
        self._forest.shift(lexeme, terminal)
        self._stack_before_last, self._stack = self._stack, stack
        self.lexemes.append(lexeme)
        self.terminals.append(terminal)
        if terminal in ("LPAR", "LSQB", "LBRACE"):
            self._brackets.append(lexeme)
        elif terminal in ("RPAR", "RSQB", "RBRACE"):
            self._brackets.pop()
        if len(self._brackets) > limits.NESTING or len(self._stack) > _STACK_LIMIT:
            raise limits.too_deep(lexeme.span)

    def finish(self) -> Tree:
        self._reduce_before(END)
        return self._forest.whole()

    def _reduce_before(self, terminal: str) -> Stack | None:
        stack, reduced = transition(self._stack, terminal)
        for rule in reduced:
            self._forest.reduce(rule)
        return stack

    def _check_line_breaks(self, lexeme: Lexeme, terminal: str) -> None:
        """Only the arguments of a format or a DEFINE may be strings of several lines."""
        if terminal in ("USING", "DEFINE", "RPAR", "SEMICOLON"):
            self._in_constructor = terminal in ("USING", "DEFINE")
        elif terminal == "STRING" and "\n" in lexeme.span.text:
            if not self._in_constructor:
                raise unclosed("'", lexeme.span)
            self._long_string = self._long_string or lexeme

    def _mistake(self, found: Lexeme) -> Rejected:
        from mrflow.grammar.lalr.mistakes import Mistake, explain

        if self._long_string:
            return unclosed("'", self._long_string.span)
        if found.kind == END and self.lexemes:
            last = self.lexemes[-1].span
            found = found._replace(span=replace(last, start=last.end))
        mistake = Mistake(
            found,
            self._tables.expected(self._stack),
            self.lexemes,
            self.terminals,
            self._tables.expected(self._stack_before_last),
            self._brackets[-1] if self._brackets else None,
        )
        return explain(mistake)
