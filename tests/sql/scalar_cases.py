"""Expressions over `scalar_checks.table()`, by subject. Semicolons and line breaks part them."""

CASES = {
    "logic": r"""
        b AND c; b OR c; NOT b; NULL AND b; NULL OR b; b AND c OR NOT b; n AND b; b IS TRUE
        b IS NOT FALSE; i IS NULL; l IS NOT NULL; i IS DISTINCT FROM j; s IS NOT DISTINCT FROM t
        CASE WHEN b THEN i WHEN c THEN n END; CASE n WHEN 1 THEN 'one' WHEN m THEN s ELSE t END
        CASE WHEN b THEN p ELSE 0 END; CASE WHEN b THEN p ELSE q END; CASE WHEN b THEN n ELSE x END
        CASE WHEN b THEN d ELSE ts END; CASE WHEN b THEN l ELSE k END; CASE n + 1 WHEN 2 THEN 1 END
        CASE WHEN i < 100 AND i > 0 THEN i * i END; CASE WHEN n = 7 THEN 'x'::INT ELSE 1 END
        CASE WHEN n = 99 THEN error('no') ELSE 1 END; CASE WHEN b THEN rec END
        CASE WHEN false THEN 1.5 ELSE n END; if(b, s, t); ifnull(n, m); coalesce(n, m, 5)
        coalesce(d, '2020-05-05'); coalesce(NULL, p, 1); coalesce(n, i + 1); nullif(n, m)
        nullif(p, 1); nullif(s, ''); TRY(i + j); TRY(numeral::INT + 1); coalesce(l, [])
    """,
    "comparisons": r"""
        i = j; i < x; x = y; x < y; x >= 1; p = 1; p < q; p > n; p <= u; u = 0.25; s < t; s <> t
        b < c; b = 1; d < e; d = ts; ts < tz; d < '2020-02-01'; ts >= '2020-02-29 13:00'; n = '2'
        d <= DATE '2020-05-29' - INTERVAL '90' DAY; d < TIMESTAMP '2020-01-31 00:00:01'; p = '3.5'
        span > INTERVAL 1 DAY; span < INTERVAL 1 MONTH; clock > '12:00'; l = k; l < k; l = [1]
        (n, s) = (1, 'a'); (n, m) < (1, 2); n = NULL; n BETWEEN 0 AND m; n + 1 NOT BETWEEN 0 AND 2
        p BETWEEN 0.06 - 0.01 AND 1; d BETWEEN '2020-01-01' AND '2020-12-31'; n IN (1, 2, 3)
        n NOT IN (1, NULL); n IN (1, 2.0, 2.5); s IN ('a', 'abc'); p IN (1, 0.05); n + 1 IN (m, 2)
        d IN ('2020-01-31', '2000-01-01'); x IN (0.5, 'nan'::DOUBLE)
        (n, b) IN ((1, true), (2, false)); n IN l; greatest(n, m); least(n, m, 0); greatest(x, y)
        least(s, t); greatest(p, n); least(d, ts)
    """,
    "arithmetic": r"""
        i + j; i - j; i * j; -i; n / m; i / 3; i // j; n // m; i % j; n % m; x + y; x * y; x / y
        x % y; u // v; -x; n + x; p + q; p - n; p * q; p * n; p / q; p % q; p // q; -p; p + u
        p * (1 - q) * (1 + p); 1 + 2 * 3; 0.1 + 0.2; 1e3; 7 / 2; -9223372036854775808 + n
        p::DECIMAL(38, 2) * 10000000000000000000000000000000000; i::HUGEINT * j; n + NULL
        i & j; i | j; xor(i, j); ~i; n << m; i >> n; bit_count(i); n ** 2; add(n, m); subtract(n, m)
        p * -q * i::INT; multiply(n, m); divide(n, m); mod(n, m)
    """,
    "maths": r"""
        abs(i); abs(x); abs(p); sign(i); sign(x); sign(q); ceil(x); floor(x); ceil(q); floor(q)
        ceiling(n); round(x); round(x, 2); round(x, -2); round(u, n::INT); round(q); round(q, 2)
        round(p, 5); round(p, -1); round(n, -1); trunc(x); trunc(q, 1); trunc(n); trunc(u, 1)
        round_even(u, 0); roundbankers(u, 2); sqrt(x); cbrt(x); exp(x); ln(x); log(x); log2(x)
        log10(p); log(u, v); pow(x, y); power(n, m); sin(x); cos(x); tan(u); cot(u); asin(x)
        acos(u); atan(x); atan2(x, y); sinh(u); cosh(u); tanh(x); asinh(u); acosh(u); atanh(u)
        degrees(u); radians(u); pi(); isnan(x); isinf(x); isfinite(x); gcd(n, m); lcm(n, m)
        greatest_common_divisor(n, 4); least_common_multiple(n, 4); factorial(abs(n)::INT)
    """,
    "casts": r"""
        i::INT; i::TINYINT; n::UTINYINT; x::BIGINT; q::INT; b::INT; i::DOUBLE; p::DOUBLE; x::FLOAT
        x::DECIMAL(10, 2); q::DECIMAL(4, 2); i::DECIMAL(20, 1); p::DECIMAL; x::BOOLEAN; p::BOOLEAN
        numeral::INT; numeral::BIGINT; numeral::DOUBLE; numeral::DECIMAL(6, 2); numeral::BOOLEAN
        TRY_CAST(numeral AS INT); TRY_CAST(i AS SMALLINT); TRY_CAST(stamp AS DATE); stamp::DATE
        stamp::TIMESTAMP; stamp::TIMESTAMPTZ; '2020-01-02 03:04:05+02'::TIMESTAMPTZ; '3:04'::TIME
        '0x1f'::INT; 'Yes'::BOOLEAN; '-inf'::DOUBLE; d::TIMESTAMP; ts::DATE; ts::TIME; tz::TIMESTAMP
        ts::TIMESTAMPTZ; date(ts); i::TEXT; x::TEXT; p::TEXT; q::TEXT; b::TEXT; d::TEXT; ts::TEXT
        tz::TEXT; clock::TEXT; span::TEXT; l::TEXT; words::TEXT; rec::TEXT; (n, s)::TEXT
        (INTERVAL 14 MONTH - INTERVAL 90 MINUTE)::TEXT; s::BLOB; encode(s)::TEXT; '\xAA'::BLOB
        l::TEXT[]; l::DOUBLE[]; l::UTINYINT[]; rec::STRUCT(a TEXT, name TEXT); NULL::INT
        '1 year 2.5 days 03:00'::INTERVAL; '2 hours ago'::INTERVAL; (abs(n) || ' months')::INTERVAL
    """,
    "text": r"""
        upper(s); lower(s); ucase(s); lcase('İΣ AΣ'); length(s); len(s); char_length(s); strlen(s)
        bit_length(s); octet_length(encode(s)); reverse(s); s || t; s || n; concat(s, t, n)
        concat_ws('-', s, t); concat_ws(s, t, n); substring(s, 2); substring(s, n, m); substr(s, n)
        substring(s FROM 1 FOR 2); substring('hello', n, 2); left(s, n); right(s, n); left(s, 2)
        right(s, 2); s[n]; s[n:m]; s[2:]; trim(s); ltrim(s); rtrim(s); trim(s, t); ltrim(s, 'a ')
        trim(TRAILING 'c' FROM s); lpad(s, n::INT, '*'); rpad(s, 8, 'xyz'); lpad(s, 4, t)
        repeat(s, n); replace(s, 'a', '$0'); replace(s, t, 'X'); translate(s, 'abca', 'xy')
        strpos(s, t); instr(s, 'b'); position('😀' IN s); strpos(s, ''); contains(s, t); 'b' IN s
        contains(s, '.'); starts_with(s, t); ends_with(s, 'c'); prefix(s, 'a'); suffix(s, t)
        string_split(s, ','); str_split(s, t); string_split(s, ''); split_part(s, ',', n)
        split_part(s, t, 1); ascii(s); unicode(s); ord(s); chr(n::INT + 97); md5(s); sha1(s)
        sha256(s); hex(s); hex(i); to_hex(n); unhex(hex(s)); from_hex('abc'); base64(encode(s))
        from_base64(to_base64(encode(s))); decode(encode(s)); levenshtein(s, t); editdist3(s, 'ab')
        strip_accents(s); nfc_normalize(s); typeof(d)
    """,
    "patterns": r"""
        s LIKE 'a%'; s LIKE '%c'; s LIKE '%b%'; s LIKE 'abc'; s LIKE 'a_c'; s LIKE '%a%c%'
        s NOT LIKE '_%_'; s LIKE '%'; s LIKE ''; s LIKE t; s LIKE '%!%' ESCAPE '!'; s LIKE 'a_b'
        s NOT LIKE 'a!_c' ESCAPE '!'; s LIKE '%.*'; s ILIKE 'ABC%'; s NOT ILIKE 'É%'; s GLOB 'a*'
        s GLOB '[!a-b]?*'; s SIMILAR TO 'a.*'; s ~ 'b'; s !~ 'a|abc'; regexp_matches(s, 'b')
        regexp_matches(s, '^\w+$'); regexp_matches(s, 'ABC', 'i'); regexp_matches(s, 'a.b', 's')
        regexp_matches(s, '\bd'); regexp_matches(s, '[^\w\s]'); regexp_matches(s, '[[:upper:]]')
        regexp_matches(s, '[]a[]'); regexp_matches(s, '\Q0%\E'); regexp_matches(s, 'x{|0{2}')
        regexp_full_match(s, 'a|ab'); regexp_extract(s, '[a-c]+'); regexp_extract(s, '(a)(.)', 2)
        regexp_extract_all(s, '[a-c]'); regexp_extract_all(s, '(\w)\w', 1); regexp_escape(s)
        regexp_replace(s, '[a-c]', '-'); regexp_replace(s, '(b)|c', '<\1$>', 'g')
        regexp_replace(s, 'b*', '-', 'g'); string_split_regex(s, '[, ]+'); regexp_matches(s, t)
    """,
    "times": r"""
        d + 1; n::INT + d; d - n::INT; d - e; ts - tt; ts - d; d + clock; d + INTERVAL 1 MONTH
        ts - INTERVAL '1' YEAR; tz + INTERVAL 2 HOUR; d + INTERVAL (n) MONTH; ts + span; span + ts
        ts + INTERVAL '1 month 2 days 3 hours'; clock + span; clock - INTERVAL 1 HOUR; span * n
        span + span; -span; span / 2; span * 1.5; INTERVAL 1 MONTH / 2; INTERVAL (u) SECOND
        INTERVAL 1 YEAR * n; date_add(d, INTERVAL 1 DAY); to_days(n::INT); to_months(n::INT)
        to_hours(n); to_years(n::INT); to_weeks(n::INT); to_minutes(n); to_seconds(u); year(d)
        month(d); day(ts); quarter(d); week(d); weekofyear(d); dayofweek(d); weekday(d); isodow(d)
        dayofyear(d); dayofmonth(d); isoyear(d); yearweek(d); decade(d); century(d); millennium(d)
        hour(ts); minute(clock); second(ts); millisecond(ts); microsecond(ts); hour(d)
        extract(YEAR FROM d); extract(dow FROM tz); date_part('mins', ts); epoch(ts)
        extract(epoch FROM span); day(span); hour(span); second(span); year(INTERVAL 14 MONTH)
        month(INTERVAL 14 MONTH); epoch(INTERVAL 14 MONTH); dayname(d); monthname(ts); last_day(d)
        epoch_ms(ts); epoch_us(d); epoch_ns(ts); epoch_ms(n); to_timestamp(u); make_timestamp(n)
        make_date(2020, n, m); make_time(n, 2, 3.5); make_timestamp(2020, 1, 2, 3, 4, u)
        date_trunc('year', d); date_trunc('month', ts); date_trunc('week', ts)
        date_trunc('day', tz); date_trunc('quarter', d); date_trunc('hour', ts)
        date_trunc('second', ts); date_trunc('century', d); date_diff('day', d, e)
        datediff('month', d, ts); date_diff('year', ts, tt); date_diff('hour', ts, tt)
        date_diff('week', d, e); date_sub('month', ts, tt); date_sub('day', ts, tt)
        date_sub('year', d, e); time_bucket(INTERVAL 7 DAY, d); time_bucket(INTERVAL 5 MONTH, ts)
        time_bucket(INTERVAL 15 MINUTE, ts, TIMESTAMP '2020-01-01 00:05')
        time_bucket(INTERVAL 1 HOUR, tz); tz AT TIME ZONE 'America/New_York'
        ts AT TIME ZONE 'America/New_York'; timezone('UTC', tz)
        strftime(ts, '%Y-%m-%d %H:%M:%S.%f'); strftime(d, '%a %b %-d, %y %j %%')
        strftime(ts, '%I%p %g'); strptime(strftime(ts, '%d/%m/%Y %H'), '%d/%m/%Y %H')
        strptime(stamp, '%Y-%m-%d'); try_strptime(stamp, '%Y-%m-%d %H:%M:%S.%f')
        strptime('Mar 2020', '%b %Y'); strptime('2020 +02', '%Y %z'); strptime('5 PM', '%I %p')
        strftime('%Y', d); strptime('69', '%y'); to_decades(n::INT); to_milliseconds(u)
    """,
    "lists": r"""
        [n, m]; [n, p]; []; [s, NULL]; list_value(n); l[1]; l[n]; l[n:m]; l[2:]; l[:-2]; len(l)
        array_length(l); list_extract(l, -1); list_slice(l, 2, 3); l || k; list_concat(l, k)
        concat(l, k); list_append(l, n); list_prepend(n, l); list_contains(l, n); contains(l, 2)
        list_position(l, n); list_has_any(l, k); list_has_all(l, k); list_sort(l); list_reverse(l)
        list_sort(l, 'DESC'); list_sort(l, 'ASC', 'NULLS FIRST'); list_sort(list_distinct(l))
        list_unique(l); flatten([l, k]); array_to_string(l, '-'); array_to_string(words, ',')
        range(n); range(n, m); generate_series(n, m, -2); generate_series(1, 5, n)
        generate_series(d + 4, d + 70, INTERVAL 1 MONTH); range(ts, ts + span, INTERVAL 9 HOUR)
        list_transform(l, z -> z + n); list_transform(l, (z, pos) -> z * pos)
        list_filter(l, z -> z > n); [z * 2 FOR z IN l IF z > 1]
        list_transform(l, z -> list_transform(k, w -> w + z)); list_transform(l, z -> z + i)
        list_apply(words, z -> upper(z)); list_sum(l); list_avg(l); list_min(l); list_max(words)
        list_count(l); list_product(l); list_median(l); list_mode(l); list_first(l); list_last(l)
        list_any_value(l); list_var_samp(l); list_var_pop(l); list_stddev_samp(l)
        list_stddev_pop(l); list_bool_and([b, c]); list_bool_or([b, c]); list_bit_and(l)
        list_bit_or(l); list_bit_xor(l); list_string_agg(words); list_sum([p, q])
        n = ANY(l); list_reverse_sort(l); list_sum([i, j]); l IN ([1], [3, 1, 2], [], [2], [5])
        list_aggregate(l, 'sum'); list_aggregate(words, 'string_agg', '|')
    """,
    "documents": r"""
        doc ->> 'a'; doc ->> '$.b[1]'; doc -> 'b'; doc -> 'a' ->> 'c'; json_extract(doc, '$.a.c')
        json_extract_string(doc, '$."k y"'); doc ->> 0; json_valid(doc)
        format('{} and {:>5}', s, n); format('{1:.2f} {0}', d, u)
        printf('%s: %05d %.1f%%', s, n, p)
    """,
    "structs": r"""
        (rec).a; (rec).name; rec['Name']; struct_extract(rec, 'a'); {'x': n, 'y': [s]}
        struct_pack(x := n); ({'x': {'y': n}}).x.y; row(n, s)[2]; [rec][1].a; rec = rec
    """,
}
