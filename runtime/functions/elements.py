"""What the functions over bags share: a bag argument in, an expression for its elements out."""

from mrflow.runtime.core.errors import BindError
from mrflow.runtime.core.frozen import frozen
from mrflow.runtime.core.types import LONG, NULL, UNTYPED, Bag, OpenTuple, Tuple, any_length
from mrflow.runtime.data.batches import hidden
from mrflow.runtime.expressions.aggregates.base import Aggregate, Count
from mrflow.runtime.expressions.bags import BagMap, EachElement, Reduce
from mrflow.runtime.expressions.tree import Column, Expr, Literal, get_field, walk
from mrflow.runtime.functions import cast, lookup, position
from mrflow.runtime.functions.declare import Env
from mrflow.runtime.functions.shapes import retyped


def as_bag(name: str, argument: Expr, env: Env) -> Expr:
    if argument.type == NULL:
        return Literal(None, Bag(LONG))
    if argument.type == UNTYPED:
        return cast(argument, Bag(OpenTuple()), env)
    if not isinstance(argument.type, Bag):
        raise BindError(
            f"{name} needs a bag, not {argument.type}",
            f"after `g = GROUP r BY ..`, the bag is `r`, and one of its fields `{name}(r.field)`",
        )
    return retyped(argument, any_length(argument.type))


def element_of(bag: Expr) -> Column:
    """A variable for the bag's elements, named unlike any that the bag itself uses."""
    assert isinstance(bag.type, Bag)
    depth = sum(isinstance(part, EachElement) for part in walk(bag))
    return Column(hidden(f"each{depth}"), bag.type.element)


def fields_of(element: Expr) -> list[Expr]:
    """The fields of a row of known width. A bare element is its own one field."""
    if isinstance(element.type, Tuple):
        return [get_field(element, name) for name in element.type.names]
    return [element]


def field_at(element: Expr, index: int) -> Expr:
    """A field by position; null past the end."""
    if isinstance(element.type, OpenTuple):
        return position(element, index)
    fields = fields_of(element)
    return fields[index] if index < len(fields) else Literal(None, NULL)


def only_field(element: Expr) -> Expr:
    """A row of one field as that field, and any other row as it is."""
    single = isinstance(element.type, Tuple) and len(element.type.fields) == 1
    return field_at(element, 0) if single else element


@frozen
class Values:
    """One value for each element of a bag."""

    bag: Expr
    variable: str
    value: Expr

    def reduce(self, aggregate: Aggregate, argument: Expr) -> Expr:
        return Reduce(self.bag, self.variable, aggregate, argument)


def elements_of(name: str, argument: Expr, env: Env) -> Values:
    bag = as_bag(name, argument, env)
    if isinstance(bag, BagMap):  # `bag.field` is read in place.
        return Values(bag.bag, bag.variable, bag.body)
    element = element_of(bag)
    return Values(bag, element.name, element)


def values_of(name: str, argument: Expr, env: Env) -> Values:
    elements = elements_of(name, argument, env)
    row = elements.value.type
    if isinstance(row, Tuple) and len(row.fields) > 1 and not env.pig:
        raise BindError(
            f"{name} needs a bag of one field, not {argument.type}",
            f"name the field, as in `{name}(bag.{row.names[-1]})`",
        )
    return Values(elements.bag, elements.variable, field_at(elements.value, 0))


def count_rows(bag: Expr) -> Expr:
    return Reduce(bag, element_of(bag).name, Count(), Literal(1, LONG))


def bound(name: str, env: Env, *arguments: Expr) -> Expr:
    """A call of another builtin."""
    builtin = lookup(name, env.pig)
    assert builtin is not None
    return builtin.bind(arguments, env)
