"""URLs

Each takes a whole URL, or only a path and a query as a web server logs them. A part that the URL
does not have is null.
"""

import polars as pl

from mrflow.runtime.core.types import LONG, STRING
from mrflow.runtime.expressions.tree import Expr, Function
from mrflow.runtime.functions.calls import Env, call, constant
from mrflow.runtime.functions.coercion import coerce
from mrflow.runtime.functions.declare import binder, builtin
from mrflow.runtime.functions.scalar.encodings import url_decode

_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]*"
_BEFORE_HOST = rf"^(?:{_SCHEME}:)?//(?:[^/?#]*@)?"


@builtin(STRING, returns=STRING)
def url_scheme(url: pl.Expr) -> pl.Expr:
    """In lower case.

    mrf> URL_SCHEME('HTTPS://example.org/')
    'https'
    """
    return url.str.extract(f"^({_SCHEME}):").str.to_lowercase()


@builtin(STRING, returns=STRING)
def url_host(url: pl.Expr) -> pl.Expr:
    """In lower case, without the user, the port, or the brackets of an IPv6 address.

    mrf> URL_HOST('https://ann@Example.org:8443/a')
    'example.org'
    mrf> URL_HOST('/a?next=//b')
    null
    """
    host = url.str.extract(_BEFORE_HOST + r"(\[[^\]/]*\]|[^:/?#]+)")
    return host.str.strip_chars("[]").str.to_lowercase()


@builtin(STRING, returns=LONG)
def url_port(url: pl.Expr) -> pl.Expr:
    """The port that the URL states.

    mrf> URL_PORT('http://[::1]:8080/')
    8080
    """
    port = r"(?:\[[^\]/]*\]|[^:/?#]*):([0-9]{1,5})(?:[/?#]|$)"
    return url.str.extract(_BEFORE_HOST + port).cast(pl.Int64)


@builtin(STRING, returns=STRING)
def url_path(url: pl.Expr) -> pl.Expr:
    """As it is written, with its escapes. It may be empty.

    mrf> URL_PATH('https://example.org/a/b?c=d')
    '/a/b'
    """
    return url.str.extract(rf"^(?:{_SCHEME}:(?://[^/?#]*)?|//[^/?#]*)?([^?#]*)")


@builtin(STRING, returns=STRING)
def url_query(url: pl.Expr) -> pl.Expr:
    """What follows the `?`, as it is written.

    mrf> URL_QUERY('/find?q=a+b#top')
    'q=a+b'
    """
    return url.str.extract(r"^[^?#]*\?([^#]*)")


@builtin(STRING, returns=STRING)
def url_fragment(url: pl.Expr) -> pl.Expr:
    """What follows the `#`.

    mrf> URL_FRAGMENT('/find?q=a+b#top')
    'top'
    """
    return url.str.extract("(?s)#(.*)")


@binder("URL_PARAM")
def url_param(env: Env, url: Expr, name: Expr) -> Expr:
    """The first value of the query's parameter of a constant name, decoded.

    mrf> URL_PARAM('/find?page=2&q=caf%C3%A9+noir', 'q')
    'café noir'
    """
    what = "the name given to URL_PARAM"
    function = Function(
        "URL_PARAM", _parameter, (constant(coerce(name, STRING, env, what), what),), eager=True
    )
    return call(function, [coerce(url, STRING, env, "a URL")], STRING, env)


def _parameter(urls: pl.Series, name: str) -> pl.Series:
    escaped = ("".join(f"%(?i:{byte:02x})" for byte in letter.encode()) for letter in name)
    spelled = "".join(
        f"(?:{'[ +]' if letter == ' ' else pl.escape_regex(letter)}|{escape})"
        for letter, escape in zip(name, escaped, strict=True)
    )
    found = urls.str.extract(rf"^[^?#]*\?(?:[^&#]*&)*?{spelled}(=[^&#]*|)(?:[&#]|$)")
    return url_decode(found.str.strip_prefix("="))
