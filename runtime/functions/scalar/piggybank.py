"""From piggybank

Functions that Pig scripts take from piggybank's jar. They work in UTC, whatever the default zone.
"""

import re
from dataclasses import replace

import polars as pl

from mrflow.runtime.core.counters import warn
from mrflow.runtime.core.errors import BindError, need
from mrflow.runtime.core.types import LONG, STRING
from mrflow.runtime.expressions.tree import Expr, Function
from mrflow.runtime.functions.calls import Env, call, with_settings
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.declare import binder
from mrflow.runtime.functions.elements import bound
from mrflow.runtime.functions.scalar.date_text import to_date, to_string
from mrflow.runtime.functions.scalar.general import try_
from mrflow.runtime.functions.series import each_row


@binder("UnixToISO", dialect="pig")
def unix_to_iso(env: Env, milliseconds: Expr) -> Expr:
    """The ISO text of a number of milliseconds since 1970.

    pig> UnixToISO(1500L)
    '1970-01-01T00:00:01.500Z'
    """
    env = replace(env, zone="UTC")
    number = coerce(milliseconds, LONG, env, "the argument of UnixToISO")
    return to_string(env, to_date(env, number))


@binder("ISOToUnix", dialect="pig")
def iso_to_unix(env: Env, text: Expr) -> Expr:
    """The milliseconds since 1970 of an ISO text. Other text is a bad record.

    pig> ISOToUnix('1970-01-02')
    86400000
    """
    env = replace(env, zone="UTC")
    time = to_date(env, coerce(text, STRING, env, "the argument of ISOToUnix"))
    return bound("ToMilliSeconds", env, time)


@binder("CustomFormatToISO", dialect="pig")
def custom_format_to_iso(env: Env, text: Expr, pattern: Expr) -> Expr:
    """The ISO text of a time in a pattern of `ToDate`, or null if it does not fit the pattern.

    pig> CustomFormatToISO('31/12/1999', 'dd/MM/yyyy')
    '1999-12-31T00:00:00.000Z'
    pig> CustomFormatToISO('soon', 'dd/MM/yyyy')
    null
    """
    env = replace(env, zone="UTC")
    return to_string(env, try_(env, to_date(env, text, pattern)))


@binder("XPath", dialect="pig")
def xpath(env: Env, xml: Expr, path: Expr) -> Expr:
    """The text of what an XPath 1.0 expression finds first, without regard to namespaces. It is
    null for text that is not XML, and needs the `xml` extra.

    pig> XPath('<book><title>Rivers</title></book>', 'book/title')
    'Rivers'
    """
    need("lxml.etree", "xml", "XPath")
    xml, path = (coerce(each, STRING, env, "an argument of XPath") for each in (xml, path))
    return with_settings("XPath", _bind_xpath, [xml], [path], STRING, env)


def _bind_xpath(env: Env, xml: Expr, path: str) -> Expr:
    from lxml import etree

    # Paths start above the root element, and lxml would start a relative one at it.
    relative = re.match(r"[\w*.-]+\s*(?:$|[/\[])", path) is not None
    query = f"string({'/' * relative}{path})"
    try:
        etree.XPath(query)(etree.Element("trial"))
    except etree.XPathError as error:
        raise BindError(f"{path!r} is not an XPath expression: {error}") from None
    return call(Function("XPath", _found, (query,), eager=True, warns=True), [xml], STRING, env)


def _found(texts: pl.Series, query: str) -> pl.Series:
    from lxml import etree

    compiled = etree.XPath(query, smart_strings=False)
    parser = etree.XMLParser(encoding="utf-8", resolve_entities=False, no_network=True)

    def found(text: str) -> object:
        try:
            root = etree.fromstring(text.strip().encode(), parser)
        except etree.XMLSyntaxError:
            warn("XPath was given text that is not XML", 1)
            return None
        for element in root.iter("*") if "xmlns" in text else ():
            element.tag = etree.QName(element).localname
        return compiled(root)

    return each_row(found, pl.String(), texts)
