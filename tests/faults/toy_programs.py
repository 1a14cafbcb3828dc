"""Random programs for the simulation, whose right answers are known without running them.

A row is (id, age). Stages move rows about, and the first stage of a loop's body adds one to their
age. So a row that is lost, doubled or taken from the wrong round shows in the output.
"""

from itertools import count

from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.data.batches import Site
from mrflow.runtime.shuffle.job import Carry, Loop, Pipeline, Program, Source, Stage, Step

ROWS_PER_SPLIT = 3


@frozen
class Splits(Source):
    """A piece is (first id, end id). The tasks in `wrong` guess a start that is one too early."""

    count: int
    wrong: frozenset = frozenset()
    falls_back: bool = False  # To one task that reads everything, as a merge join does.

    @property
    def guesses(self):
        return True

    def pieces(self, exchanges, settings):
        size = ROWS_PER_SPLIT
        return [(n * size - (n in self.wrong), (n + 1) * size) for n in range(self.count)]

    def review(self, pieces, boundaries):
        task = len(boundaries) - 1
        if task == 0 or boundaries[task] is None or boundaries[task][0] == boundaries[task - 1][1]:
            return {}
        if self.falls_back:
            end = self.count * ROWS_PER_SPLIT
            if pieces[0] == (0, end):
                return {}
            return {n: (end if n else 0, end) for n in range(self.count)}
        return {task: (boundaries[task - 1][1], pieces[task][1])}

    def batches(self, piece, context):
        raise NotImplementedError


@frozen
class Partitions(Source):
    """A piece is an exchange and one of its partitions. Empty ones get no task."""

    exchanges: tuple

    @property
    def reads(self):
        return self.exchanges

    def pieces(self, exchanges, settings):
        sizes = {name: exchanges[name].partition_bytes for name in self.exchanges}
        found = [(name, n) for name in sizes for n, size in enumerate(sizes[name]) if size]
        return found or [(self.exchanges[0], 0)]

    def batches(self, piece, context):
        raise NotImplementedError


@frozen
class Route(Step):
    """Writes every row to an exchange or, without partitions, to a sink."""

    name: str
    partitions: int = 0
    ages: bool = False
    at_random: bool = False
    oldest: int | None = None  # Only rows of this age or more; -1 leaves it to chance.

    @property
    def writes(self):
        return (self.name,) if self.partitions else ()

    def open(self, context, then):
        raise NotImplementedError


def stage(name, source, *routes, enough=None):
    repeatable = not any(route.at_random or route.oldest == -1 for route in routes)
    phase = "reduce" if source.reads else "map"
    return Stage(name, 1, phase, source, Pipeline(routes), repeatable, enough)


class Toy:
    """`expected` has the rows of each sink and kept exchange, less the rounds of `chancy` loops."""

    def __init__(self, random):
        self.random = random
        self.names = count()
        self.rows = {}
        self.expected = {}
        self.chancy = None
        parts = [self.scan() for _ in range(random.randint(1, 2))]
        for _ in range(random.randint(0, 3)):
            parts.append(self.loop() if random.random() < 0.35 else self.reducer())
        ends = random.sample(sorted(self.rows), min(2, len(self.rows)))
        for name in ends:
            sink = self.fresh("sink")
            self.expected[sink] = self.rows[name]
            parts.append(stage(self.fresh("s"), Partitions((name,)), Route(sink)))
        kept = (random.choice(sorted(self.rows)),) if random.random() < 0.3 else ()
        self.expected |= {name: self.rows[name] for name in kept}
        if random.random() < 0.2:
            parts += self.chancy_loop(random.choice(ends))
        self.program = Program(tuple(parts), (), kept)

    def fresh(self, stem):
        return f"{stem}{next(self.names)}"

    def route(self, **details):
        at_random = self.random.random() < 0.3
        return Route(self.fresh("x"), self.random.randint(1, 3), at_random=at_random, **details)

    def routes(self, rows):
        routes = [self.route() for _ in range(self.random.choice((1, 1, 2)))]
        self.rows |= {route.name: rows for route in routes}
        return routes

    def scan(self):
        random, splits = self.random, self.random.randint(1, 5)
        wrong = frozenset(n for n in range(1, splits) if random.random() < 0.2)
        source, taken, enough = Splits(splits, wrong, random.random() < 0.3), splits, None
        if not source.falls_back and random.random() < 0.2:
            enough = random.randint(1, 12)
            taken = min(splits, -(-enough // ROWS_PER_SPLIT))
        rows = [(n, 0) for n in range(taken * ROWS_PER_SPLIT)]
        return stage(self.fresh("s"), source, *self.routes(rows), enough=enough)

    def reducer(self):
        names = self.random.sample(
            sorted(self.rows), min(len(self.rows), self.random.randint(1, 2))
        )
        rows = [row for name in names for row in self.rows[name]]
        return stage(self.fresh("s"), Partitions(tuple(names)), *self.routes(rows))

    def loop(self):
        initial, invariant = (self.random.choice(sorted(self.rows)) for _ in range(2))
        rows = self.rows[initial]
        loop, result, aged = self.body(initial, invariant, max(age for _, age in rows))
        self.rows[result] = [(n, age + aged) for n, age in rows]
        return loop

    def body(self, initial, invariant, oldest):
        """A loop, the exchange of its result, and how much it adds to each age."""
        random, carried, rounds = self.random, self.fresh("c"), self.random.randint(1, 3)
        first, last = self.route(ages=True), self.route()
        parts = [stage(self.fresh("s"), Partitions((carried,)), first)]
        middle, aged, until, limit = first.name, rounds, None, rounds
        if oldest is not None and random.random() < 0.2:
            inner, middle, more = self.body(first.name, invariant, None)
            parts, aged = [*parts, inner], rounds * (1 + more)
        routes = [last]
        if oldest is not None and random.random() < 0.5:
            until, limit = self.fresh("x"), rounds + random.randint(0, 2)
            routes.append(Route(until, 1, oldest=oldest + aged))
        parts.append(stage(self.fresh("s"), Partitions((middle,)), *routes))
        if random.random() < 0.5:
            parts.append(stage(self.fresh("s"), Partitions((invariant,)), self.route()))
        carries = (Carry(carried, initial, last.name),)
        loop = Loop(self.fresh("loop"), tuple(parts), carries, limit, until, Site("toy", 1, ""))
        return loop, last.name, aged

    def chancy_loop(self, initial):
        """It ends by chance, so it may end elsewhere when lost files are made again."""
        carried, route, until, sink = self.fresh("c"), self.route(ages=True), "stop", "chancy"
        body = stage(self.fresh("s"), Partitions((carried,)), route, Route(until, 1, oldest=-1))
        carries = (Carry(carried, initial, route.name),)
        self.chancy, self.expected[sink] = self.fresh("loop"), self.rows[initial]
        return [
            Loop(self.chancy, (body,), carries, 1000, until, Site("toy", 1, "")),
            stage(self.fresh("s"), Partitions((route.name,)), Route(sink)),
        ]
