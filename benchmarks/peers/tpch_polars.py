"""TPC-H in Polars, as lazy queries with the joins in the order of the mrflow scripts."""

from collections.abc import Callable
from datetime import date
from decimal import Decimal

import polars as pl
from polars import col

Scan = Callable[[str], pl.LazyFrame]

# Polars rounds a product of two decimals to their own scale, so those are taken as floats.
PRICE, DISCOUNT = col.l_extendedprice.cast(pl.Float64), col.l_discount.cast(pl.Float64)
NET = PRICE * (1 - DISCOUNT)
LATE = col.l_receiptdate > col.l_commitdate


def run(query: str, data: str, out: str) -> None:
    """`query` is a name such as `q07`."""
    answer = globals()[query](lambda table: pl.scan_parquet(f"{data}/{table}.parquet"))
    answer.sink_csv(f"{out}/answer.csv")


def _during(day: pl.Expr, year: int, month: int = 1, months: int = 12) -> pl.Expr:
    years, last = divmod(month - 1 + months, 12)
    return day.is_between(date(year, month, 1), date(year + years, last + 1, 1), closed="left")


def _join(left: pl.LazyFrame, key: str, right: pl.LazyFrame, other: str) -> pl.LazyFrame:
    return left.join(right, left_on=key, right_on=other)


def _semi(left: pl.LazyFrame, key: str, right: pl.LazyFrame, other: str) -> pl.LazyFrame:
    return left.join(right, left_on=key, right_on=other, how="semi")


def _nations_in(scan: Scan, region: str) -> pl.LazyFrame:
    regions = scan("region").filter(col.r_name == region)
    return _semi(scan("nation"), "n_regionkey", regions, "r_regionkey")


def _suppliers_in(scan: Scan, nation: str) -> pl.LazyFrame:
    nations = scan("nation").filter(col.n_name == nation)
    return _semi(scan("supplier"), "s_nationkey", nations, "n_nationkey")


def _share(condition: pl.Expr) -> pl.Expr:
    return NET.filter(condition).sum() / NET.sum()


def q01(scan: Scan) -> pl.LazyFrame:
    items = scan("lineitem").filter(col.l_shipdate <= date(1998, 9, 2))
    summary = items.group_by("l_returnflag", "l_linestatus").agg(
        sum_qty=col.l_quantity.sum(),
        sum_base_price=col.l_extendedprice.sum(),
        sum_disc_price=NET.sum(),
        sum_charge=(NET * (1 + col.l_tax)).sum(),
        avg_qty=col.l_quantity.mean(),
        avg_price=col.l_extendedprice.mean(),
        avg_disc=col.l_discount.mean(),
        count_order=pl.len(),
    )
    return summary.sort("l_returnflag", "l_linestatus")


def q02(scan: Scan) -> pl.LazyFrame:
    suppliers = _join(scan("supplier"), "s_nationkey", _nations_in(scan, "EUROPE"), "n_nationkey")
    parts = scan("part").filter(col.p_size == 15, col.p_type.str.ends_with("BRASS"))
    stock = _join(parts, "p_partkey", scan("partsupp"), "ps_partkey")
    return (
        _join(stock, "ps_suppkey", suppliers, "s_suppkey")
        .filter(col.ps_supplycost == col.ps_supplycost.min().over("p_partkey"))
        .select(
            col("s_acctbal", "s_name", "n_name", "p_partkey", "p_mfgr"),
            col("s_address", "s_phone", "s_comment"),
        )
        .sort(-col.s_acctbal, "n_name", "s_name", "p_partkey")
        .head(100)
    )


def q03(scan: Scan) -> pl.LazyFrame:
    builders = scan("customer").filter(col.c_mktsegment == "BUILDING")
    placed = scan("orders").filter(col.o_orderdate < date(1995, 3, 15))
    items = scan("lineitem").filter(col.l_shipdate > date(1995, 3, 15))
    return (
        _join(items, "l_orderkey", _semi(placed, "o_custkey", builders, "c_custkey"), "o_orderkey")
        .group_by("l_orderkey", "o_orderdate", "o_shippriority")
        .agg(revenue=NET.sum())
        .select("l_orderkey", "revenue", "o_orderdate", "o_shippriority")
        .sort(-col.revenue, "o_orderdate")
        .head(10)
    )


def q04(scan: Scan) -> pl.LazyFrame:
    orders = scan("orders").filter(_during(col.o_orderdate, 1993, 7, 3))
    delayed = _semi(orders, "o_orderkey", scan("lineitem").filter(LATE), "l_orderkey")
    return delayed.group_by("o_orderpriority").len().sort("o_orderpriority")


def q05(scan: Scan) -> pl.LazyFrame:
    customers = _join(scan("customer"), "c_nationkey", _nations_in(scan, "ASIA"), "n_nationkey")
    placed = scan("orders").filter(_during(col.o_orderdate, 1994))
    orders = _join(placed, "o_custkey", customers, "c_custkey")
    local = _join(scan("lineitem"), "l_orderkey", orders, "o_orderkey").join(
        scan("supplier"),
        left_on=["l_suppkey", "c_nationkey"],
        right_on=["s_suppkey", "s_nationkey"],
        how="semi",
    )
    return local.group_by("n_name").agg(revenue=NET.sum()).sort("revenue", descending=True)


def q06(scan: Scan) -> pl.LazyFrame:
    items = scan("lineitem").filter(
        _during(col.l_shipdate, 1994),
        col.l_discount.is_between(Decimal("0.05"), Decimal("0.07")),
        col.l_quantity < 24,
    )
    return items.select((PRICE * DISCOUNT).sum())


def q07(scan: Scan) -> pl.LazyFrame:
    nations = scan("nation").filter(col.n_name.is_in(["FRANCE", "GERMANY"]))
    sellers = nations.select("n_nationkey", seller="n_name")
    buyers = nations.select("n_nationkey", buyer="n_name")
    suppliers = _join(scan("supplier"), "s_nationkey", sellers, "n_nationkey")
    customers = _join(scan("customer"), "c_nationkey", buyers, "n_nationkey")
    orders = _join(scan("orders"), "o_custkey", customers, "c_custkey")
    shipped = scan("lineitem").filter(_during(col.l_shipdate, 1995, months=24))
    items = _join(shipped, "l_suppkey", suppliers, "s_suppkey")
    return (
        _join(items, "l_orderkey", orders, "o_orderkey")
        .filter(col.seller != col.buyer)
        .group_by("seller", "buyer", year=col.l_shipdate.dt.year())
        .agg(NET.sum())
        .sort("seller", "buyer", "year")
    )


def q08(scan: Scan) -> pl.LazyFrame:
    customers = _semi(scan("customer"), "c_nationkey", _nations_in(scan, "AMERICA"), "n_nationkey")
    placed = scan("orders").filter(_during(col.o_orderdate, 1995, months=24))
    orders = _semi(placed, "o_custkey", customers, "c_custkey")
    parts = scan("part").filter(col.p_type == "ECONOMY ANODIZED STEEL")
    items = _semi(scan("lineitem"), "l_partkey", parts, "p_partkey")
    suppliers = _join(scan("supplier"), "s_nationkey", scan("nation"), "n_nationkey")
    return (
        _join(_join(items, "l_orderkey", orders, "o_orderkey"), "l_suppkey", suppliers, "s_suppkey")
        .group_by(year=col.o_orderdate.dt.year())
        .agg(_share(col.n_name == "BRAZIL"))
        .sort("year")
    )


def q09(scan: Scan) -> pl.LazyFrame:
    parts = scan("part").filter(col.p_name.str.contains("green", literal=True))
    stock = _semi(scan("partsupp"), "ps_partkey", parts, "p_partkey")
    suppliers = _join(scan("supplier"), "s_nationkey", scan("nation"), "n_nationkey")
    items = _semi(scan("lineitem"), "l_partkey", parts, "p_partkey").join(
        _join(stock, "ps_suppkey", suppliers, "s_suppkey"),
        left_on=["l_partkey", "l_suppkey"],
        right_on=["ps_partkey", "ps_suppkey"],
    )
    return (
        _join(items, "l_orderkey", scan("orders"), "o_orderkey")
        .group_by("n_name", year=col.o_orderdate.dt.year())
        .agg((NET - col.ps_supplycost * col.l_quantity).sum())
        .sort("n_name", -col.year)
    )


def q10(scan: Scan) -> pl.LazyFrame:
    orders = scan("orders").filter(_during(col.o_orderdate, 1993, 10, 3))
    returned = scan("lineitem").filter(col.l_returnflag == "R")
    refunds = _join(returned, "l_orderkey", orders, "o_orderkey")
    totals = refunds.group_by("o_custkey").agg(revenue=NET.sum())
    customers = _join(scan("customer"), "c_nationkey", scan("nation"), "n_nationkey")
    return (
        _join(customers, "c_custkey", totals, "o_custkey")
        .select(
            col("c_custkey", "c_name", "revenue", "c_acctbal", "n_name"),
            col("c_address", "c_phone", "c_comment"),
        )
        .sort("revenue", descending=True)
        .head(20)
    )


def q11(scan: Scan) -> pl.LazyFrame:
    return (
        _semi(scan("partsupp"), "ps_suppkey", _suppliers_in(scan, "GERMANY"), "s_suppkey")
        .group_by("ps_partkey")
        .agg(value=(col.ps_supplycost * col.ps_availqty).sum())
        .filter(col.value * 100_000 > col.value.sum())
        .sort(-col.value, "ps_partkey")
    )


def q12(scan: Scan) -> pl.LazyFrame:
    late = scan("lineitem").filter(
        col.l_shipmode.is_in(["MAIL", "SHIP"]),
        col.l_shipdate < col.l_commitdate,
        LATE,
        _during(col.l_receiptdate, 1994),
    )
    high = col.o_orderpriority.is_in(["1-URGENT", "2-HIGH"])
    items = _join(scan("orders"), "o_orderkey", late, "l_orderkey")
    return items.group_by("l_shipmode").agg(high=high.sum(), low=(~high).sum()).sort("l_shipmode")


def q13(scan: Scan) -> pl.LazyFrame:
    orders = scan("orders").filter(~col.o_comment.str.contains("special.*requests"))
    placed = orders.group_by(c_custkey="o_custkey").len("n")
    everyone = scan("customer").join(placed, on="c_custkey", how="left")
    return everyone.group_by(col.n.fill_null(0)).len().sort("len", "n", descending=True)


def q14(scan: Scan) -> pl.LazyFrame:
    items = scan("lineitem").filter(_during(col.l_shipdate, 1995, 9, 1))
    sales = _join(items, "l_partkey", scan("part"), "p_partkey")
    return sales.select(100 * _share(col.p_type.str.starts_with("PROMO")))


def q15(scan: Scan) -> pl.LazyFrame:
    items = scan("lineitem").filter(_during(col.l_shipdate, 1996, 1, 3))
    totals = items.group_by("l_suppkey").agg(revenue=NET.sum())
    winners = totals.filter(col.revenue == col.revenue.max())
    named = _join(scan("supplier"), "s_suppkey", winners, "l_suppkey")
    return named.select("s_suppkey", "s_name", "s_address", "s_phone", "revenue").sort("s_suppkey")


def q16(scan: Scan) -> pl.LazyFrame:
    parts = scan("part").filter(
        col.p_brand != "Brand#45",
        ~col.p_type.str.starts_with("MEDIUM POLISHED"),
        col.p_size.is_in([49, 14, 23, 45, 19, 3, 36, 9]),
    )
    blamed = scan("supplier").filter(col.s_comment.str.contains("Customer.*Complaints"))
    return (
        _join(scan("partsupp"), "ps_partkey", parts, "p_partkey")
        .join(blamed, left_on="ps_suppkey", right_on="s_suppkey", how="anti")
        .group_by("p_brand", "p_type", "p_size")
        .agg(n=col.ps_suppkey.n_unique())
        .sort("n", "p_brand", "p_type", "p_size", descending=[True, False, False, False])
    )


def q17(scan: Scan) -> pl.LazyFrame:
    parts = scan("part").filter(col.p_brand == "Brand#23", col.p_container == "MED BOX")
    items = _semi(scan("lineitem"), "l_partkey", parts, "p_partkey")
    small = items.filter(col.l_quantity < 0.2 * col.l_quantity.mean().over("l_partkey"))
    return small.select(PRICE.sum() / 7)


def q18(scan: Scan) -> pl.LazyFrame:
    sizes = scan("lineitem").group_by("l_orderkey").agg(col.l_quantity.sum())
    orders = _join(scan("orders"), "o_orderkey", sizes.filter(col.l_quantity > 300), "l_orderkey")
    return (
        _join(scan("customer"), "c_custkey", orders, "o_custkey")
        .select("c_name", "c_custkey", "o_orderkey", "o_orderdate", "o_totalprice", "l_quantity")
        .sort(-col.o_totalprice, "o_orderdate")
        .head(100)
    )


def q19(scan: Scan) -> pl.LazyFrame:
    def kind(brand: int, largest: int, least: int, containers: list[str]) -> pl.Expr:
        return (
            (col.p_brand == f"Brand#{brand}")
            & col.p_size.is_between(1, largest)
            & col.l_quantity.is_between(least, least + 10)
            & col.p_container.is_in(containers)
        )

    items = scan("lineitem").filter(
        col.l_shipmode.is_in(["AIR", "AIR REG"]), col.l_shipinstruct == "DELIVER IN PERSON"
    )
    chosen = _join(items, "l_partkey", scan("part"), "p_partkey").filter(
        kind(12, 5, 1, ["SM CASE", "SM BOX", "SM PACK", "SM PKG"])
        | kind(23, 10, 10, ["MED BAG", "MED BOX", "MED PKG", "MED PACK"])
        | kind(34, 15, 20, ["LG CASE", "LG BOX", "LG PACK", "LG PKG"])
    )
    return chosen.select(NET.sum())


def q20(scan: Scan) -> pl.LazyFrame:
    parts = scan("part").filter(col.p_name.str.starts_with("forest"))
    shipped = scan("lineitem").filter(_during(col.l_shipdate, 1994))
    items = _semi(shipped, "l_partkey", parts, "p_partkey")
    sold = items.group_by(ps_partkey="l_partkey", ps_suppkey="l_suppkey").agg(col.l_quantity.sum())
    stock = _semi(scan("partsupp"), "ps_partkey", parts, "p_partkey")
    compared = stock.join(sold, on=["ps_partkey", "ps_suppkey"])
    excess = compared.filter(col.ps_availqty * 2 > col.l_quantity)
    holders = _semi(_suppliers_in(scan, "CANADA"), "s_suppkey", excess, "ps_suppkey")
    return holders.select("s_name", "s_address").sort("s_name")


def q21(scan: Scan) -> pl.LazyFrame:
    suppliers = _suppliers_in(scan, "SAUDI ARABIA")
    suspects = _semi(scan("lineitem").filter(LATE), "l_suppkey", suppliers, "s_suppkey")
    finished = scan("orders").filter(col.o_orderstatus == "F")
    orders = _semi(finished, "o_orderkey", suspects, "l_orderkey")
    late = pl.when(LATE).then(col.l_suppkey)
    verdicts = (
        _semi(scan("lineitem"), "l_orderkey", orders, "o_orderkey")
        .group_by("l_orderkey")
        .agg(
            several=col.l_suppkey.min() != col.l_suppkey.max(),
            alone=late.min() == late.max(),
            culprit=late.min(),
            waits=LATE.sum(),
        )
    )
    blamed = _join(verdicts.filter("several", "alone"), "culprit", suppliers, "s_suppkey")
    counts = blamed.group_by("s_name").agg(col.waits.sum())
    return counts.sort("waits", "s_name", descending=[True, False]).head(100)


def q22(scan: Scan) -> pl.LazyFrame:
    return (
        scan("customer")
        .with_columns(code=col.c_phone.str.head(2))
        .filter(col.code.is_in(["13", "31", "23", "29", "30", "18", "17"]))
        .filter(col.c_acctbal > col.c_acctbal.filter(col.c_acctbal > 0).mean())
        .join(scan("orders"), left_on="c_custkey", right_on="o_custkey", how="anti")
        .group_by("code")
        .agg(pl.len(), col.c_acctbal.sum())
        .sort("code")
    )
