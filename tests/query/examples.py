"""SQL over the tables of `language.shop`. DuckDB gives the right answer to each."""

EXPRESSIONS = [
    *("amount + units * 2 - 1", "amount / units", "-amount % 7", "units - amount % 3 * 2", "POWER(units, 2)"),
    *("ROUND(amount)", "ROUND(amount, 1)", "ROUND(amount, -1)", "FLOOR(amount)", "CEILING(amount)"),
    *("SIGN(amount) * SQRT(ABS(amount))", "LN(units) + LOG10(units) + LOG(2, units) + EXP(units)"),
    *("COALESCE(amount, 5)", "IFNULL(city, 'none')", "NULLIF(units, 2)", "GREATEST(amount, units, 3)"),
    *("CASE units WHEN 1 THEN 'one' WHEN 2 THEN 'two' END", "IF(amount > 50, units, 0)", "units::TEXT"),
    *("amount NOT BETWEEN 10 AND 50", "units NOT IN (1, 2)", "units IN (1, NULL)", "city IS NOT NULL"),
    *("NOT amount > 9 OR units = 1 AND city <> 'Oslo'", "amount > 9 IS NOT TRUE", "units = 1 IS NULL"),
    *("city IS DISTINCT FROM 'Oslo'", "city ILIKE 'l%'", "city NOT LIKE '_s%'", "city < 'M'"),
    *("UPPER(city) || '-' || units", "CONCAT(city, '/', units)", "LEFT(city, 2)", "RIGHT(city, 3)"),
    *("SUBSTRING(city FROM 2 FOR 2)", "SUBSTR(city, 3)", "REPLACE(city, 'o', '0')", "LENGTH(TRIM(city))"),
    *("SPLIT_PART(city, 'r', 1)", "STARTS_WITH(city, 'L')", "ENDS_WITH(city, 'n')", "CONTAINS(city, 'y')"),
    *("YEAR(day) * 100 + MONTH(day)", "QUARTER(day)", "WEEK(day)", "ISODOW(day)", "DAYOFYEAR(day)"),
    *("EXTRACT(DOW FROM day)", "DATE_PART('day', day)", "DATE_TRUNC('week', day)::DATE", "day + 3"),
    *("DATE_TRUNC('month', day)::DATE", "(day - INTERVAL 2 WEEK)::DATE", "day - DATE '2023-01-01'"),
    *("DATE_DIFF('day', day, DATE '2024-01-01')", "day >= '2023-06-01'", "(amount > 50)::INT"),
]
TOTALS = "(SELECT id, city, SUM(amount) AS total, COUNT(*) AS visits FROM sales GROUP BY id, city)"
PLAIN = [
    "SELECT COUNT(*), COUNT(city), COUNT(amount), COUNT(DISTINCT id), SUM(amount), AVG(amount) FROM sales",
    "SELECT STDDEV_POP(amount), VAR_POP(units), MEDIAN(amount), QUANTILE_CONT(amount, 0.9) FROM sales",
    "SELECT PERCENTILE_CONT(0.1) WITHIN GROUP (ORDER BY amount DESC) FROM sales",
    "SELECT COUNT(*) FILTER (WHERE units > 2), SUM(amount) FILTER (WHERE units = 1), "
    "COUNT_IF(amount > 9) FROM sales",
    "SELECT city AS c, SUM(amount) / COUNT(*) AS m FROM sales WHERE units <> 2 GROUP BY c ORDER BY m DESC",
    "SELECT YEAR(day), city, COUNT(*) n FROM sales GROUP BY ALL HAVING n > 9 "
    "ORDER BY 1 DESC, 2 LIMIT 5 OFFSET 1",
    "SELECT COALESCE(city, '?'), COUNT(*) FROM sales GROUP BY city ORDER BY city DESC NULLS FIRST",
    "SELECT units + 1 FROM sales GROUP BY units HAVING units IN (1, 2, 5) AND AVG(amount) > 1 "
    "ORDER BY SUM(amount)",
    "SELECT city, CASE WHEN COUNT(*) > 65 THEN 'big' ELSE 'small' END FROM sales GROUP BY 1 "
    "HAVING city > 'C' ORDER BY 1",
    "SELECT DISTINCT city FROM sales ORDER BY city",
    "SELECT city, COUNT(DISTINCT id) FILTER (WHERE units = 5) / COUNT(DISTINCT id), COUNT(*), "
    "COUNT(DISTINCT CASE WHEN units = 1 THEN NULL WHEN amount > 150 THEN id END) FROM sales GROUP BY 1 "
    "ORDER BY 1",
    "SELECT COUNT(DISTINCT IF(amount > 190, id, NULL)) FILTER (WHERE units > 1) FROM sales",
    "SELECT region, SUM(amount) FROM sales JOIN cities USING (city) GROUP BY cities.region ORDER BY 1",
    "SELECT c.region, COUNT(*) FROM sales s LEFT JOIN cities c ON s.city = c.city AND units > 1 "
    "GROUP BY 1 ORDER BY 1",
    "SELECT region, COUNT(DISTINCT id) FROM cities JOIN sales USING (city) GROUP BY 1 ORDER BY 1",
    "SELECT age > 40, AVG(amount) FROM sales s LEFT JOIN members m ON m.id = s.id GROUP BY 1 ORDER BY 1",
    "SELECT SUM(a.amount * b.units) FROM sales a JOIN sales b ON a.id = b.id AND a.day < b.day",
    f"SELECT city, AVG(total), COUNT(*), SUM(visits), SUM(total) FROM {TOTALS} GROUP BY city ORDER BY city",
    f"SELECT city, AVG(COALESCE(total, 0)), SUM(visits), SUM(total) FROM {TOTALS} GROUP BY 1 ORDER BY 1",
    f"SELECT AVG(total), COUNT(*) FROM {TOTALS}",
    f"SELECT city, AVG(total) FROM {TOTALS} t WHERE visits > 1 GROUP BY 1 ORDER BY 1",
    f"WITH t AS {TOTALS}, u(who, best) AS (SELECT id, MAX(total) FROM t GROUP BY 1) SELECT AVG(best) FROM u",
    "SELECT COUNT(*) FROM (SELECT id FROM sales GROUP BY id "
    "HAVING SUM(amount) > 600 AND MIN(day) < '2023-02-01')",
    "SELECT n, COUNT(*) FROM (SELECT COUNT(DISTINCT city) n FROM sales GROUP BY id "
    "HAVING n > 1) GROUP BY n ORDER BY n",
    "SELECT COUNT(*) FROM (SELECT DISTINCT id, city FROM sales)",
    "SELECT SUM(double), SUM(units) FROM (SELECT *, amount * 2 AS double FROM sales WHERE units > 1)",
    "SELECT SUM(old), SUM(units) FROM (SELECT amount AS units, units AS old FROM sales)",
    "SELECT AVG(amount - usual) FROM sales JOIN (SELECT id, AVG(units) usual FROM sales "
    "GROUP BY id) u USING (id)",
]

AT = "(day + INTERVAL (units * 9001 + 7) SECOND)"
EXPRESSIONS += [
    *("(day + INTERVAL 1 MONTH)::DATE", "(day - INTERVAL '1 year 2 months')::DATE", "LAST_DAY(day)"),
    *("(day + units * INTERVAL '3 months')::DATE", "day < DATE '2023-01-31' + INTERVAL '1' MONTH", AT),
    *(f"{AT} + INTERVAL 1 MONTH", f"{AT} - INTERVAL 3 DAY", f"DATE_TRUNC('hour', {AT})", f"SECOND({AT})"),
    *(f"{AT}::TIME BETWEEN '6:00' AND TIME '09:30'", f"HOUR(CAST({AT} AS TIME))", f"EPOCH({AT})"),
    *(f"DATE_DIFF('{unit}', TIMESTAMP '2023-05-17 08:30:10', {AT})" for unit in ("year", "quarter", "month")),
    *(f"DATE_DIFF('{unit}', TIMESTAMP '2023-05-17 08:30:10', {AT})" for unit in ("day", "hour", "second")),
    *(
        "DATE_DIFF('week', DATE '2023-05-17', day)",
        f"EXTRACT(EPOCH FROM {AT} - day::TIMESTAMP)",
        "ISOYEAR(day)",
    ),
    *("EXTRACT(YEAR FROM AGE(day, DATE '1990-03-15'))", "MAKE_DATE(2020, units, DAY(day) % 28 + 1)"),
    *(
        f"STRFTIME({AT}, '%Y-%m-%d %H:%M:%S, %a %j %y')",
        "MONTHNAME(day) || DAYNAME(day)",
        "TRUNC(amount / 3, 1)",
    ),
    *("SIN(amount) + COS(amount) + ATAN(amount) + TAN(RADIANS(units)) + ASIN(1 / units) * ACOS(1 / units)",),
    *(
        "TRUNC(amount) + LOG2(units) * PI()",
        "POSITION('o' IN city)",
        "LPAD(city, 5, '0') || RPAD(city, 5, '.')",
    ),
    *(
        "LTRIM(city, 'LO')",
        "TRIM(TRAILING 'no' FROM city)",
        "CONCAT_WS('-', city, units)",
        "units IN (amount, 2)",
    ),
    *("(units, id % 1) IN ((1, 0), (2, 5))", "units = ANY (ARRAY[1, 2])", "units <> ALL (ARRAY[1, 2])"),
]
RESPELLED = {
    "DATE_TRUNC(day, MONTH)": "DATE_TRUNC('month', day)::DATE",
    "DATE_TRUNC(MONTH, day)": "DATE_TRUNC('month', day)::DATE",
    "DATE_TRUNC(day, WEEK)": "day - DAYOFWEEK(day)::INT",
    "DATE_TRUNC(day, WEEK(MONDAY))": "DATE_TRUNC('week', day)::DATE",
    "DATE_DIFF(day, DATE '2023-01-01', DAY)": "day - DATE '2023-01-01'",
    "DATEDIFF(day, DATE '2023-01-01', day)": "day - DATE '2023-01-01'",
    "DATEDIFF(week, DATE '2023-01-04', day)": "FLOOR((day - DATE '2023-01-02') / 7)",
    "DATE_DIFF(day, DATE '2023-01-04', WEEK)": "FLOOR((day - DATE '2023-01-01') / 7)",
    f"TIMESTAMP_DIFF({AT}, day, HOUR)": "(units * 9001 + 7) // 3600",
    "DATEADD(month, units, day)": "(day + INTERVAL (units) MONTH)::DATE",
    "DATE_SUB(day, INTERVAL units DAY)": "day - units::INT",
    "day - INTERVAL '90' DAY (3)": "day - 90",
    "DATE_PART(year, day) + EXTRACT(DAY FROM day - DATE '2023-01-01')": "YEAR(day) + (day - DATE "
    "'2023-01-01')",
    "TO_CHAR(day, 'YYYY-MM \"Q\"Q')": "STRFTIME(day, '%Y-%m Q') || QUARTER(day)",
    "FORMAT_DATE('%Y-%m', day)": "STRFTIME(day, '%Y-%m')",
    "SAFE_DIVIDE(amount, units - 1)": "amount / NULLIF(units - 1, 0)",
    "DIV0(5, units - 1)": "IF(units = 1, 0, 5 / (units - 1))",
    "IFF(units > 2, ZEROIFNULL(amount), NVL2(city, 1, 2))": "IF(units > 2, COALESCE(amount, 0), 1 + (city "
    "IS NULL)::INT)",
    "DECODE(city, 'Oslo', 1, NULL, 2, 3)": "CASE WHEN city = 'Oslo' THEN 1 WHEN city IS NULL THEN 2 ELSE "
    "3 END",
    "SAFE_CAST(units AS FLOAT64) + CAST(units AS INT64) + DIV(units, 2)": "2 * units + units // 2",
    "WIDTH_BUCKET(amount, 0, 100, 4)": "CASE WHEN amount < 0 THEN 0 WHEN amount >= 100 THEN 5 ELSE "
    "FLOOR(amount / 25) + 1 END",
    "city LIKE ANY ('O%', '%n')": "city LIKE 'O%' OR city LIKE '%n'",
}

CITIES = "(SELECT city, COUNT(*) AS n, SUM(amount) AS s FROM sales GROUP BY city)"
CELLS = "(SELECT city, units, COUNT(*) AS n, SUM(amount) AS s FROM sales GROUP BY city, units)"
OVER_RESULTS = [
    "SELECT SUM(amount), SUM(amount) FROM sales",
    "SELECT UPPER(city) || '!', LENGTH(city) + COUNT(*), MAX(city) FROM sales GROUP BY city ORDER BY 1",
    "SELECT day + 1, STRFTIME(day, '%b'), YEAR(day) FROM sales GROUP BY day HAVING day < '2023-01-09' "
    "ORDER BY day",
    "SELECT city, CAST(COUNT(*) AS TEXT) || '%' FROM sales GROUP BY 1 ORDER BY ALL",
    "SELECT DISTINCT COUNT(*) FROM sales GROUP BY city, units ORDER BY 1",
    "SELECT city, 100 * COUNT(*) / SUM(COUNT(*)) OVER () FROM sales GROUP BY city ORDER BY city",
    "SELECT city, units FROM sales GROUP BY 1, 2 QUALIFY RANK() OVER (PARTITION BY city ORDER BY "
    "SUM(amount)) = 1 ORDER BY 1",
    "SELECT MONTH(day) m, SUM(SUM(amount)) OVER w, COUNT(*) - LAG(COUNT(*)) OVER w, LEAD(MONTH(day), 2, "
    "0) OVER w "
    "FROM sales GROUP BY m WINDOW w AS (ORDER BY MONTH(day)) ORDER BY m",
    "SELECT RANK() OVER w, DENSE_RANK() OVER w, PERCENT_RANK() OVER w, CUME_DIST() OVER w, SUM(s) OVER w "
    f"FROM {CELLS} WINDOW w AS (PARTITION BY units ORDER BY n DESC) ORDER BY city, units",
    "SELECT NTILE(7) OVER w, ROW_NUMBER() OVER w, FIRST_VALUE(city) OVER w, AVG(n) OVER (w ROWS 2 "
    "PRECEDING), "
    f"MAX(n) OVER (w ROWS BETWEEN 1 FOLLOWING AND 3 FOLLOWING) FROM {CELLS} WINDOW w AS (ORDER BY s) "
    f"ORDER BY s",
    f"SELECT * FROM {CITIES} t WHERE n > 40 ORDER BY s DESC LIMIT 2",
    f"SELECT COUNT(*), COUNT(city), AVG(n), MIN(s), MAX(city), MEDIAN(n), STDDEV(n), VAR_POP(s) FROM "
    f"{CITIES}",
    f"SELECT units, SUM(n), COUNT(DISTINCT city), COUNT(*) FILTER (WHERE n > 12), MAX_BY(units, s) FROM "
    f"{CELLS} "
    "WHERE s > 500 GROUP BY 1 HAVING SUM(s) > 9 ORDER BY 1",
    f"SELECT COUNT(*), SUM(n) FROM {CITIES} WHERE n > 9999",
    f"SELECT n > 12 AS big, COUNT(*) FROM {CELLS} GROUP BY big ORDER BY 1",
    f"SELECT SUM(n) FROM (SELECT n FROM {CELLS} ORDER BY s DESC LIMIT 3)",
    f"SELECT DISTINCT ON (units) units, s FROM {CELLS} ORDER BY units, s DESC",
    f"WITH c AS {CITIES} SELECT city, n / (SELECT SUM(n) FROM c) FROM c WHERE s > (SELECT AVG(s) FROM c) "
    f"ORDER BY 1",
    f"WITH c AS {CITIES}, t(total) AS (SELECT SUM(n) FROM c) SELECT city, n / total FROM c, t ORDER BY 1",
    f"WITH c AS {CELLS} SELECT a.*, a.n - b.n FROM c a LEFT JOIN c b ON a.city = b.city AND b.units = "
    f"a.units - 1 "
    "AND b.n > 10 ORDER BY 1, 2",
    f"SELECT * FROM {CELLS} a JOIN (SELECT city, AVG(amount) m FROM sales GROUP BY 1) b USING (city) "
    f"ORDER BY 1, 2",
    "SELECT city, COUNT(*) / (SELECT COUNT(*) FROM sales) FROM sales GROUP BY 1 ORDER BY 1",
    "SELECT (SELECT COUNT(*) FROM sales WHERE units = 1) / (SELECT COUNT(*) FROM members)",
    "SELECT city, units, COUNT(*), GROUPING(city, units) FROM sales GROUP BY ROLLUP (city, units) ORDER "
    "BY 4, 1, 2",
    "SELECT COALESCE(city, 'all'), SUM(amount) FROM sales GROUP BY units > 2, CUBE (city, units) HAVING "
    "COUNT(*) > 30 "
    "ORDER BY 2, 1",
    "SELECT city, units, AVG(amount) FROM sales GROUP BY GROUPING SETS (city, (units), ()) ORDER BY 3",
    f"SELECT units, SUM(n) FROM {CELLS} GROUP BY ROLLUP (units) ORDER BY 1",
    "SELECT city, COUNT(*) n FROM sales GROUP BY 1 UNION ALL SELECT 'all', COUNT(*) FROM members ORDER BY "
    "n, city",
    "SELECT * FROM (SELECT city FROM sales GROUP BY 1 UNION SELECT city FROM sales GROUP BY 1, units) "
    "ORDER BY 1",
    "SELECT SUM(DISTINCT units) FROM sales",
    "SELECT city, COUNT(*), AVG(DISTINCT amount), SUM(DISTINCT units) FROM sales GROUP BY 1 ORDER BY 1",
    "SELECT city AS units, units AS city, COUNT(*) FROM sales GROUP BY units, city ORDER BY units, city",
    "SELECT COUNT(*) FROM (SELECT RANDOM() AS r FROM sales GROUP BY city ORDER BY RANDOM() LIMIT 3) WHERE "
    "r < 1",
]
ORDERED = "PARTITION BY id ORDER BY day, amount, units"
WINDOWS = [
    *(
        f"{name} OVER ({ORDERED})"
        for name in ("ROW_NUMBER()", "NTILE(3)", "LAG(amount)", "LEAD(amount, 2, -1)")
    ),
    *(f"{name} OVER ({ORDERED})" for name in ("FIRST_VALUE(amount)", "LAST_VALUE(amount)", "MAX(amount)")),
    *(
        f"{name}() OVER (PARTITION BY id ORDER BY units DESC)"
        for name in ("RANK", "DENSE_RANK", "PERCENT_RANK", "CUME_DIST")
    ),
    "SUM(amount) OVER (PARTITION BY id ORDER BY units)",
    "AVG(amount) OVER (PARTITION BY city, id)",
    "COUNT(*) FILTER (WHERE units > 2) OVER (PARTITION BY id)",
    "BOOL_OR(units = 5) OVER (PARTITION BY id)::INT",
    f"day - LAG(day) OVER ({ORDERED})",
    f"SUM(units) OVER ({ORDERED} ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING)",
    f"MIN(amount) OVER ({ORDERED} ROWS BETWEEN 1 FOLLOWING AND UNBOUNDED FOLLOWING)",
    f"LAST_VALUE(amount) OVER ({ORDERED} ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING)",
]
PERSONAL = [
    *(
        "BOOL_OR(amount > 190)::INT",
        "BOOL_AND(units > 1)::INT",
        "MEDIAN(amount)",
        "QUANTILE_CONT(amount, 0.3)",
    ),
    *(
        "QUANTILE_DISC(amount, 0.3)",
        "STDDEV(amount)",
        "VAR_POP(units)",
        "SUM(DISTINCT units)",
        "MAX_BY(amount, EPOCH(day) + units)",
    ),
]
MEMBER = "FROM members m WHERE m.id = s.id"
WITHIN_A_PERSON = [
    *(
        f"SELECT SUM(w), SUM(w * units), COUNT(w) FROM (SELECT units, {w} AS w FROM sales) WHERE units > 1"
        for w in WINDOWS
    ),
    *(f"SELECT SUM(x), COUNT(x) FROM (SELECT {x} AS x FROM sales GROUP BY id, city)" for x in PERSONAL),
    f"SELECT city, COUNT(*) FROM (SELECT * FROM sales QUALIFY ROW_NUMBER() OVER ({ORDERED}) = 1) GROUP BY "
    f"1 ORDER BY 1",
    "SELECT SUM(amount) FROM (SELECT DISTINCT ON (id) id, amount FROM sales ORDER BY id, day DESC, amount)",
    f"SELECT SUM(a) FROM (SELECT DISTINCT id, FIRST_VALUE(amount) OVER ({ORDERED}) a FROM sales)",
    "SELECT city, AVG(share) FROM (SELECT city, COUNT(*) / SUM(COUNT(*)) OVER (PARTITION BY id) AS share "
    "FROM sales "
    "GROUP BY id, city HAVING SUM(units) > 2) GROUP BY 1 ORDER BY 1",
    f"SELECT COUNT(*) FROM sales s WHERE EXISTS (SELECT * {MEMBER} AND age > 40) OR units = 1",
    f"SELECT NOT EXISTS (SELECT 1 {MEMBER}) AS guest, COUNT(*) FROM sales s GROUP BY 1 ORDER BY 1",
    "SELECT COUNT(*) FROM sales WHERE id NOT IN (SELECT id FROM members WHERE age > 40)",
    "SELECT AVG(age) FROM members WHERE id IN (SELECT id FROM sales GROUP BY id HAVING SUM(amount) > 600)",
    "SELECT AVG(age) FROM members m WHERE EXISTS (SELECT 1 FROM sales s WHERE s.id = m.id GROUP BY city "
    "HAVING COUNT(*) > 3)",
    "SELECT COUNT(*) FROM sales WHERE city IN (SELECT city FROM cities WHERE region = 'north')",
    "SELECT COUNT(*) FROM sales WHERE city <> ALL (SELECT city FROM cities WHERE region = 'north')",
    "SELECT COUNT(*) FROM sales s WHERE city NOT IN (SELECT b.city FROM sales b WHERE b.id = s.id AND "
    "b.units = 5)",
    "SELECT COUNT(*) FROM sales a WHERE EXISTS (SELECT 1 FROM sales b WHERE b.id = a.id "
    "AND b.day BETWEEN a.day + 1 AND a.day + 30 AND b.city IS DISTINCT FROM a.city)",
    "SELECT COUNT(*) FROM sales a WHERE amount > (SELECT AVG(amount) FROM sales b WHERE b.id = a.id)",
    "SELECT SUM((SELECT COUNT(*) + 1 FROM sales b WHERE b.id = a.id AND b.day < a.day)) FROM sales a",
    "SELECT region, AVG(age) FROM cities c, members m, sales s WHERE s.id = m.id AND c.city = s.city AND "
    "units > 1 "
    "GROUP BY 1 ORDER BY 1",
    "SELECT COUNT(*) FROM sales CROSS JOIN cities",
    "SELECT kind, COUNT(DISTINCT id), SUM(x) FROM (SELECT id, amount x, 'a' kind FROM sales UNION ALL "
    "SELECT id, age, 'b' FROM members UNION ALL SELECT id, NULL, 'a' FROM members) GROUP BY 1 ORDER BY 1",
    "SELECT AVG(t) FROM (SELECT SUM(amount * k) t FROM (SELECT *, 1 k FROM sales WHERE units = 1 UNION ALL "
    "SELECT *, 2 k FROM sales) GROUP BY id)",
    "SELECT COUNT(*) FROM (SELECT id FROM sales UNION SELECT id FROM members)",
    "SELECT SUM(age) FROM (sales JOIN members USING (id)) AS both_tables",
    "SELECT SUM(age) FROM ((SELECT id FROM sales) s JOIN members m ON s.id = m.id)",
    "SELECT COUNT(region) FROM members m JOIN (sales s LEFT JOIN cities USING (city)) ON m.id = s.id",
    "SELECT COUNT(*), COUNT(age) FROM members RIGHT JOIN sales USING (id)",
    "SELECT SUM(units * age) FROM (SELECT s.*, m.age FROM sales s JOIN members m ON s.id = m.id)",
]
QUERIES = [*PLAIN, *OVER_RESULTS, *WITHIN_A_PERSON]
