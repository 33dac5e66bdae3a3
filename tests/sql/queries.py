"""Queries over `shop` whose rows must be DuckDB's. Those of `ORDERED` must come in its order."""


def _lines(text):
    return [line for line in text.splitlines() if line]


NAMES = _lines("""
select * from t
from t
from t select s, a
select A, T.B, "S" from T
select id, home.city, nested.HOME.at.x from nested
select a as x, a as y, a from t
select a as b, b as a from t where a > 1
select * exclude (b) from t
select * exclude (t.a) replace (c + 1 as c) from t, u where t.a = u.a
select * rename (a as z) from t
select u.*, t.* exclude (a) from t join u on t.a = u.a
select * from t w(x, y)
select * from (select a, b as a from t)
select * from (values (1, 'a'), (2, null)) w(n)
select * from t join u using (a)
select * from t left join u using (a)
select * from t right join u using (a)
select * from (select c, a from u) w full join t using (a)
select * from t natural join u
select * from u full join t using (a) full join v using (a)
select * from (select 1 a, 2 b union all by name select 3 c, 4 A)
with w(x) as (select a, b from t) select * from w
select * from unnest([1, 2])
select * from unnest([5, 6]) with ordinality
select * from range(3)
""")

SELECTS = _lines("""
select 1, 'a', null
select 1 where false
select a + 1 as z, z * 2 as w from t where z > 2
select a + 1 as a from t where a > 2
select distinct a, s from t
select distinct a % 2 from t
select count(*) from (select a from t limit 3)
select count(*) from (select a from t offset 3)
select * from (select a from t order by a limit 3) where a > 1
select * from (select distinct on (s) s, a from t order by s, a) where a > 1
values (1, 'a'), (2, 'b')
select * from (values (1 + 1), ((select max(a) from t)))
with w as (select a, count(*) n from t group by a) select * from w x join w y on x.n = y.n
with t as (select a + 1 as a from t), w as (select * from t) select * from w
with recursive w as (select 1 n) select * from w
select * from (with t as (select 5 a) select * from t), t
select (with w as (select c from u where u.a = t.a) select count(*) from w, w x) from t
select id, unnest(tags) from nested
select id, unnest(tags), unnest(ns) + 1 from nested
select unnest(list(a order by a)) from t
select id, tag from nested, unnest(tags) w(tag)
select id, tag, n from nested cross join unnest(tags) with ordinality w(tag, n) where n > 1
select id, tag from nested left join unnest(tags) w(tag) on true
select id, tag, n from nested, unnest(tags) w(tag), unnest(ns) x(n)
select id from nested where 'q' in (select unnest(tags))
select id, (select count(*) from unnest(ns) w(n) where n > id + 4) from nested
select list_transform([1, 2], a -> a + t.a), [b * t.b for b in [1, 2]] from t
select sum(i) from generate_series(1, 4) w(i)
select a, i from v, range(a) w(i)
""")

JOINS = [
    f"select * from t {how} join {other} on {condition}"
    for how in ("inner", "left", "right", "full", "semi", "anti")
    for other, condition in [
        ("u", "t.a = u.a"),
        ("u", "t.a + 1 = u.c - 1 and u.a = t.b"),
        ("u", "t.a is not distinct from u.a"),
        ("u", "t.a = u.a and t.b > 1 and u.c < 5"),
        ("u", "t.a = u.a and t.b < u.c"),
        ("u", "t.a = u.a and t.b + u.c > 5"),
        ("u", "t.a <> u.c"),
        ("u", "t.a = u.a or t.b = u.c"),
        ("u", "false"),
        ("empty", "t.a = empty.a and t.b < e"),
        ("empty", "true"),
    ]
] + _lines("""
select * from t, u, v where t.a = v.a and u.c = v.a
select * from t, u join v using (a)
select * from t, u right join v on u.a = v.a
select * from t cross join v
select * from t join u on t.a = u.a and t.a = u.c
select t.a, u.a, a from t full join u using (a)
select t.*, u.* from t left join u using (a)
select a, count(*) from t full join u using (a) group by a
select * from t left join (u join v using (a)) using (a)
select * from t left join u join v on u.a = v.a on t.b = u.c
select * from t left join u on t.a = u.a where u.c is null
select * from t left join u on t.a = u.a join v on v.a = t.b
select * from t x join t y on x.a = y.b
select * from t, u where (t.a = u.a and b = 1 and c = 6) or (t.a = u.a and b = 3 and c > 2)
select * from t, u where (t.a = u.a and b = 1) or t.a = u.a
select * from t, u where (b = 1 and c = 6) or (b = 3 and c is null)
select * from t join u on t.a = u.a and c > (select min(a) from v)
select * from t left join u on t.a = u.a and c in (select a from v)
select * from t, lateral (select max(c) m, count(*) n from u where u.a = t.a)
select * from t, (select c from u where u.c > t.b order by c limit 2) w
select * from t left join lateral (select c from u where u.a = t.a and c > b) w on true
select * from t, lateral (select a + 1 as z) x, lateral (select z * 2 as y) w
""")

GROUPS = _lines("""
select count(*), count(a), sum(b), min(s), avg(a) from t
select count(*), sum(a) from empty
select a, count(*) from empty group by a
select a, s, sum(b) from t group by a, s
select a from t group by a, b
select a % 2 as odd, count(*) from t group by odd
select a % 2, count(*) from t group by 1
select (a % 2) + 1, count(*) from t group by (a % 2)
select t.a, count(*) from t group by a
select s, a + 1, 5, sum(b) from t group by all
select count(*) from t group by all
select 5 as k, count(*) from t group by k
select 5 as k, count(*) from empty group by k
select t.a from t join u on t.a = u.c group by t.a
select 1 from t group by ()
select count(*) from (select random() as r from t group by r)
select 1 from t having count(*) > 3
select a from t group by a having sum(b) > 1 and a < 7
select sum(b) as a from t group by s having a > 2
select sum(b) as a from t group by t.a having a > 2
select sum(b) as b from t group by s having sum(b) > 2
select sum(b) + 1 as n, n * 2 from t group by a
select count(distinct a), sum(b) filter (where a > 1) from t
select home.city, count(*) from nested group by home.city
select a, s, count(*), sum(a) from t group by rollup (a, s)
select a, s, count(*), grouping(a), grouping(a, s) from t group by cube (a, s)
select a, b, s, count(*) from t group by s, rollup ((a, b))
select a + 1, s, count(*) from t group by grouping sets ((a + 1), (s), (s), ())
select a, count(*) from empty group by rollup (a)
select a from t group by rollup (a) having grouping(a) = 0
select a, b from t group by rollup (1, 2)
select a, row_number() over (order by a), sum(sum(b)) over () from t group by a
select a, b from t qualify rank() over (partition by s order by b desc) = 1
select a, rank() over w as r from t window w as (order by a) qualify r < 4
select a, sum(b) over (w order by a) from t window w as (partition by s)
""")

SETS = [
    f"select {left} from t {operation} select {right} from u"
    for operation in ("union", "union all", "intersect", "intersect all", "except", "except all")
    for left, right in [("a", "a"), ("a, b", "a, c")]
] + _lines("""
select a from t union all select a from u union select a from v union all select 1
select a from t except select a from u intersect select a from v
select a from t except select a from empty
select a, a from t union select a, c from u
(select a from t order by a limit 1) union all (select a from v order by a desc limit 1)
""")

_INNER = [
    "select a from u",
    "select a from v",
    "select a from empty",
    "select c from u where u.a = t.a",
    "select c from u where u.a > t.a",
    "select max(c) from u where u.a = t.a",
]
SUBQUERIES = [
    text
    for inner in _INNER
    for test in (
        f"b in ({inner})",
        f"b not in ({inner})",
        f"b > all ({inner})",
        f"exists ({inner})",
    )
    for text in (f"select * from t where {test}", f"select *, {test} from t")
] + _lines("""
select * from t where not exists (select * from u where u.a = t.a)
select * from t where not exists (select * from u where u.a = t.a and c <> b)
select * from t where exists (select * from u where u.a = t.a and c > b and c < b + 6)
select * from t where not exists (select * from u where u.a = t.a and b > 1)
select * from t where not exists (select * from u where b > 1)
select * from t where s = 'z' or exists (select * from u where u.a = t.a and c + b > 6)
select * from t where exists (select * from u where u.a is not distinct from t.a)
select b < any (select c from u), b <> all (select a from v), b = some (from v select a) from t
select (a, b) in (select a, c from u) from t where a is not null and b is not null and a < 2
select * from t where (a, b) in (select a, c from u) and a is not null and b is not null
select a in (values (1), (3)), null in (select a from v), 1 not in (select a from empty) from t
select (select max(c) from u), (select d from v where a = 3), (select e from empty) from t
select a, (select count(*) + 1 from u where u.a = t.a) from t
select a, (select coalesce(sum(c), 5) + t.b from u where u.a = t.a) from t
select a, (select count(distinct c) from u where u.a = t.a and t.b > 1) from t
select a, (select count(*) from u where u.a < t.a) from t
select a, (select count(*) from u where u.a = t.a or t.a is null) from t
select a, (select sum(c + b) from u where u.a = t.a) from t
select a, (select count(*) from u where u.a = t.a having count(*) < 2) from t
select a, (select count(*) from u where u.a = t.a group by u.a) from t
select a, (select d from v where v.a = t.a) from t
select a, (select c from u where u.a = t.a order by c desc limit 1 offset 1) from t
select a, (select distinct c from u where u.a = t.a and c = 3) from t
select a, (select a + b) from t
select a, (select count(*) from (select c from u where u.a = t.a union select t.b)) from t
select a, (select count(*) from (select a from v except select t.a)) from t
select a, (select max(r) from (select rank() over (order by c) r from u where c > b)) from t
select * from t where b >= (select avg(c) from u where u.a = t.a)
select * from t where 0 = (select count(*) from u where u.a = t.a)
select * from t where exists (from u where u.a = t.a and exists (from v where v.a = t.b))
select * from t where exists (from u where c > (select count(*) from v where v.a <= t.a))
select * from t where (select max(a) from v) in (select b from t x where x.s = t.s)
select (a in (from v select a)) in (select c > 2 from u where u.a = t.a) from t
select b in (select (select max(a) from v where v.a <= u.c) from u) from t
select a, (select 1 from u group by ()) from t
select a, (select sum(n) from (select count(*) n from u where c > t.a group by rollup(a))) from t
select * from t where exists (values (a)) and a not in (select t.b from v)
select * from t, lateral (values (a), (b)) w(x)
select a < all ((select 3) union (select 7)), a = some ((select 1) union (select 2)) from t
select a = any([1, b]), a = some([3]) from t
select a as z, (select max(c) from u where c < z) from t
select a, (select count(*) from u where u.a = t.a), sum(b) from t group by a
select (select max(d) from v where v.a = t.a) as k, count(*) from t group by k
select sum((select max(d) from v where v.a = t.a)) from t
select a from t group by a having sum(b) > (select min(c) from u where u.a = t.a)
select a from t group by a having exists (from u where c = sum(b))
select case when a = 99 then (select c from u where u.a = t.a and c > 100) end from t
""")

ORDERED = _lines("""
select a, b from t order by a, b
select a, b from t order by a desc, b desc
select a, b from t order by a nulls first, b desc nulls first
select a, b from t order by 2 desc nulls last, 1
select a, b from t order by all desc
select s from t order by b, a
select -a as a from t order by a
select -a as a from t order by t.a
select -a as a from t order by a + 1
select a + b as z from t order by -z
select a from t order by a, a desc
select a from t group by a order by sum(b) desc, a
select distinct a + 1 from t order by a + 1 desc
select distinct on (s) s, a, b from t order by s, b desc, a
select distinct on (1) a, b from t order by b desc, a
select a from t order by a limit 3
select a from t order by a limit 3 offset 2
select a from t order by a desc offset 5
select a from t order by a limit 0
select a from t order by a limit all
select a from t order by a limit null
select a from t order by a offset 1 rows fetch first 2 rows only
select a from t union select c from u order by a desc limit 4
select a from t union select c from u order by 1 nulls first
(select a from t) order by a desc limit 2
select a from t order by (select max(c) from u where u.a = t.a), a
select a from t order by rank() over (order by a desc)
select a from (select a from t order by a desc) limit 2
select * from t order by a = 3, s nulls first, b, a
""")

UNORDERED = [*NAMES, *SELECTS, *JOINS, *GROUPS, *SETS, *SUBQUERIES]
