"""The embedded store: tables of Arrow blocks in one SQLite file. A checkpoint is one too."""
