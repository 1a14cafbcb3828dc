"""`frozen` classes take their arguments as dataclasses do, from their first instance on."""

from dataclasses import FrozenInstanceError, field, replace

import pytest

from mrflow.runtime.core.frozen import frozen


def test_the_first_instance_is_made_like_any_other():
    @frozen
    class Base:
        a: int
        tags: list[str] = field(default_factory=list, kw_only=True)

        def __post_init__(self):
            self.tags.append("seen")

    @frozen
    class Derived(Base):
        b: int = 2

    class Plain(Base):
        pass

    with pytest.raises(TypeError, match=r"Derived.__init__\(\) missing .* 'a'"):
        Derived()
    assert vars(Derived(1)) == {"a": 1, "b": 2, "tags": ["seen"]}
    assert vars(Plain(1)) == vars(Base(1)) == {"a": 1, "tags": ["seen"]}
    assert replace(Derived(1), b=3, tags=[]) == Derived(1, 3)


def test_a_value_cannot_be_changed():
    @frozen
    class Point:
        x: int = 0

    point = Point(1)
    for name in ("x", "y"):
        with pytest.raises(FrozenInstanceError):
            setattr(point, name, 2)
    assert vars(point) == {"x": 1}
