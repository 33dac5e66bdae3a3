"""Tables in SQLite and PostgreSQL, through ADBC."""
