-- The 22 queries in SQL, in order, with the parameters of the specification's validation run.
-- Query 11 has the fraction for scale 10, and also sorts by the part, since values can tie.

-- 1
SELECT l_returnflag, l_linestatus, sum(l_quantity), sum(l_extendedprice),
       sum(l_extendedprice * (1 - l_discount)),
       sum(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
       avg(l_quantity), avg(l_extendedprice), avg(l_discount), count(*)
FROM lineitem WHERE l_shipdate <= DATE '1998-09-02'
GROUP BY ALL ORDER BY l_returnflag, l_linestatus;

-- 2
SELECT s_acctbal, s_name, n_name, p_partkey, p_mfgr, s_address, s_phone, s_comment
FROM part, supplier, partsupp, nation, region
WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND p_size = 15 AND p_type LIKE '%BRASS'
  AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey AND r_name = 'EUROPE'
  AND ps_supplycost = (
      SELECT min(ps_supplycost) FROM partsupp, supplier, nation, region
      WHERE p_partkey = ps_partkey AND s_suppkey = ps_suppkey AND s_nationkey = n_nationkey
        AND n_regionkey = r_regionkey AND r_name = 'EUROPE')
ORDER BY s_acctbal DESC, n_name, s_name, p_partkey LIMIT 100;

-- 3
SELECT l_orderkey, sum(l_extendedprice * (1 - l_discount)) AS revenue, o_orderdate, o_shippriority
FROM customer, orders, lineitem
WHERE c_mktsegment = 'BUILDING' AND c_custkey = o_custkey AND l_orderkey = o_orderkey
  AND o_orderdate < DATE '1995-03-15' AND l_shipdate > DATE '1995-03-15'
GROUP BY ALL ORDER BY revenue DESC, o_orderdate LIMIT 10;

-- 4
SELECT o_orderpriority, count(*) FROM orders
WHERE o_orderdate >= DATE '1993-07-01' AND o_orderdate < DATE '1993-10-01'
  AND EXISTS (FROM lineitem WHERE l_orderkey = o_orderkey AND l_commitdate < l_receiptdate)
GROUP BY ALL ORDER BY o_orderpriority;

-- 5
SELECT n_name, sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM customer, orders, lineitem, supplier, nation, region
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND l_suppkey = s_suppkey
  AND c_nationkey = s_nationkey AND s_nationkey = n_nationkey AND n_regionkey = r_regionkey
  AND r_name = 'ASIA' AND o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'
GROUP BY ALL ORDER BY revenue DESC;

-- 6
SELECT sum(l_extendedprice * l_discount) FROM lineitem
WHERE l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'
  AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24;

-- 7
SELECT seller.n_name, buyer.n_name, year(l_shipdate), sum(l_extendedprice * (1 - l_discount))
FROM supplier, lineitem, orders, customer, nation seller, nation buyer
WHERE s_suppkey = l_suppkey AND o_orderkey = l_orderkey AND c_custkey = o_custkey
  AND s_nationkey = seller.n_nationkey AND c_nationkey = buyer.n_nationkey
  AND (seller.n_name = 'FRANCE' AND buyer.n_name = 'GERMANY'
       OR seller.n_name = 'GERMANY' AND buyer.n_name = 'FRANCE')
  AND l_shipdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31'
GROUP BY ALL ORDER BY 1, 2, 3;

-- 8
SELECT o_year, sum(CASE WHEN nation = 'BRAZIL' THEN net ELSE 0 END) / sum(net)
FROM (
    SELECT year(o_orderdate) AS o_year, l_extendedprice * (1 - l_discount) AS net,
           seller.n_name AS nation
    FROM part, supplier, lineitem, orders, customer, nation buyer, nation seller, region
    WHERE p_partkey = l_partkey AND s_suppkey = l_suppkey AND l_orderkey = o_orderkey
      AND o_custkey = c_custkey AND c_nationkey = buyer.n_nationkey
      AND buyer.n_regionkey = r_regionkey AND r_name = 'AMERICA'
      AND s_nationkey = seller.n_nationkey AND p_type = 'ECONOMY ANODIZED STEEL'
      AND o_orderdate BETWEEN DATE '1995-01-01' AND DATE '1996-12-31')
GROUP BY ALL ORDER BY o_year;

-- 9
SELECT n_name, year(o_orderdate) AS o_year,
       sum(l_extendedprice * (1 - l_discount) - ps_supplycost * l_quantity)
FROM part, supplier, lineitem, partsupp, orders, nation
WHERE s_suppkey = l_suppkey AND ps_suppkey = l_suppkey AND ps_partkey = l_partkey
  AND p_partkey = l_partkey AND o_orderkey = l_orderkey AND s_nationkey = n_nationkey
  AND p_name LIKE '%green%'
GROUP BY ALL ORDER BY n_name, o_year DESC;

-- 10
SELECT c_custkey, c_name, sum(l_extendedprice * (1 - l_discount)) AS revenue,
       c_acctbal, n_name, c_address, c_phone, c_comment
FROM customer, orders, lineitem, nation
WHERE c_custkey = o_custkey AND l_orderkey = o_orderkey AND c_nationkey = n_nationkey
  AND o_orderdate >= DATE '1993-10-01' AND o_orderdate < DATE '1994-01-01' AND l_returnflag = 'R'
GROUP BY ALL ORDER BY revenue DESC LIMIT 20;

-- 11
WITH stock AS (
    SELECT ps_partkey, ps_supplycost * ps_availqty AS worth FROM partsupp, supplier, nation
    WHERE ps_suppkey = s_suppkey AND s_nationkey = n_nationkey AND n_name = 'GERMANY')
SELECT ps_partkey, sum(worth) AS value FROM stock
GROUP BY ps_partkey HAVING value > (SELECT sum(worth) * 0.00001 FROM stock)
ORDER BY value DESC, ps_partkey;

-- 12
SELECT l_shipmode, count_if(o_orderpriority IN ('1-URGENT', '2-HIGH')),
       count_if(o_orderpriority NOT IN ('1-URGENT', '2-HIGH'))
FROM orders, lineitem
WHERE o_orderkey = l_orderkey AND l_shipmode IN ('MAIL', 'SHIP')
  AND l_shipdate < l_commitdate AND l_commitdate < l_receiptdate
  AND l_receiptdate >= DATE '1994-01-01' AND l_receiptdate < DATE '1995-01-01'
GROUP BY ALL ORDER BY l_shipmode;

-- 13
SELECT c_count, count(*) AS custdist
FROM (
    SELECT count(o_orderkey) AS c_count
    FROM customer LEFT JOIN orders
        ON c_custkey = o_custkey AND o_comment NOT LIKE '%special%requests%'
    GROUP BY c_custkey)
GROUP BY ALL ORDER BY custdist DESC, c_count DESC;

-- 14
SELECT 100 * sum(CASE WHEN p_type LIKE 'PROMO%' THEN l_extendedprice * (1 - l_discount) ELSE 0 END)
       / sum(l_extendedprice * (1 - l_discount))
FROM lineitem, part
WHERE l_partkey = p_partkey AND l_shipdate >= DATE '1995-09-01' AND l_shipdate < DATE '1995-10-01';

-- 15
WITH totals AS (
    SELECT l_suppkey, sum(l_extendedprice * (1 - l_discount)) AS revenue FROM lineitem
    WHERE l_shipdate >= DATE '1996-01-01' AND l_shipdate < DATE '1996-04-01' GROUP BY ALL)
SELECT s_suppkey, s_name, s_address, s_phone, revenue FROM supplier, totals
WHERE s_suppkey = l_suppkey AND revenue = (SELECT max(revenue) FROM totals)
ORDER BY s_suppkey;

-- 16
SELECT p_brand, p_type, p_size, count(DISTINCT ps_suppkey) AS supplier_cnt
FROM partsupp, part
WHERE p_partkey = ps_partkey AND p_brand <> 'Brand#45' AND p_type NOT LIKE 'MEDIUM POLISHED%'
  AND p_size IN (49, 14, 23, 45, 19, 3, 36, 9)
  AND ps_suppkey NOT IN (
      SELECT s_suppkey FROM supplier WHERE s_comment LIKE '%Customer%Complaints%')
GROUP BY ALL ORDER BY supplier_cnt DESC, p_brand, p_type, p_size;

-- 17
SELECT sum(l_extendedprice) / 7 FROM lineitem, part
WHERE p_partkey = l_partkey AND p_brand = 'Brand#23' AND p_container = 'MED BOX'
  AND l_quantity < (SELECT 0.2 * avg(l_quantity) FROM lineitem WHERE l_partkey = p_partkey);

-- 18
SELECT c_name, c_custkey, o_orderkey, o_orderdate, o_totalprice, quantity
FROM customer, orders, (
    SELECT l_orderkey, sum(l_quantity) AS quantity FROM lineitem
    GROUP BY l_orderkey HAVING quantity > 300)
WHERE c_custkey = o_custkey AND o_orderkey = l_orderkey
ORDER BY o_totalprice DESC, o_orderdate LIMIT 100;

-- 19
SELECT sum(l_extendedprice * (1 - l_discount)) FROM lineitem, part
WHERE p_partkey = l_partkey
  AND l_shipmode IN ('AIR', 'AIR REG') AND l_shipinstruct = 'DELIVER IN PERSON'
  AND (p_brand = 'Brand#12' AND p_size BETWEEN 1 AND 5 AND l_quantity BETWEEN 1 AND 11
           AND p_container IN ('SM CASE', 'SM BOX', 'SM PACK', 'SM PKG')
       OR p_brand = 'Brand#23' AND p_size BETWEEN 1 AND 10 AND l_quantity BETWEEN 10 AND 20
           AND p_container IN ('MED BAG', 'MED BOX', 'MED PKG', 'MED PACK')
       OR p_brand = 'Brand#34' AND p_size BETWEEN 1 AND 15 AND l_quantity BETWEEN 20 AND 30
           AND p_container IN ('LG CASE', 'LG BOX', 'LG PACK', 'LG PKG'));

-- 20
SELECT s_name, s_address FROM supplier, nation
WHERE s_nationkey = n_nationkey AND n_name = 'CANADA'
  AND s_suppkey IN (
      SELECT ps_suppkey FROM partsupp
      WHERE ps_partkey IN (SELECT p_partkey FROM part WHERE p_name LIKE 'forest%')
        AND ps_availqty > (
            SELECT 0.5 * sum(l_quantity) FROM lineitem
            WHERE l_partkey = ps_partkey AND l_suppkey = ps_suppkey
              AND l_shipdate >= DATE '1994-01-01' AND l_shipdate < DATE '1995-01-01'))
ORDER BY s_name;

-- 21
SELECT s_name, count(*) AS numwait FROM supplier, lineitem own, orders, nation
WHERE s_suppkey = own.l_suppkey AND o_orderkey = own.l_orderkey AND o_orderstatus = 'F'
  AND own.l_receiptdate > own.l_commitdate AND s_nationkey = n_nationkey AND n_name = 'SAUDI ARABIA'
  AND EXISTS (FROM lineitem WHERE l_orderkey = own.l_orderkey AND l_suppkey <> own.l_suppkey)
  AND NOT EXISTS (
      FROM lineitem WHERE l_orderkey = own.l_orderkey AND l_suppkey <> own.l_suppkey
        AND l_receiptdate > l_commitdate)
GROUP BY ALL ORDER BY numwait DESC, s_name LIMIT 100;

-- 22
WITH chosen AS (
    SELECT c_custkey, c_acctbal, left(c_phone, 2) AS cntrycode FROM customer
    WHERE cntrycode IN ('13', '31', '23', '29', '30', '18', '17'))
SELECT cntrycode, count(*), sum(c_acctbal) FROM chosen
WHERE c_acctbal > (SELECT avg(c_acctbal) FROM chosen WHERE c_acctbal > 0)
  AND NOT EXISTS (FROM orders WHERE o_custkey = c_custkey)
GROUP BY ALL ORDER BY cntrycode;
