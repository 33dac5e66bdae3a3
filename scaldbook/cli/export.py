"""`scaldbook export`."""

import sys
from argparse import Namespace

from scaldbook.notebook.export import export


def main(options: Namespace) -> None:
    script, notes = export(options.notebook)
    if options.output is None:
        print(script, end="")
    elif options.output.exists() and options.output.samefile(options.notebook):
        sys.exit("scaldbook: The script would replace the notebook.")
    elif options.output.exists() and not options.force:
        sys.exit(f"scaldbook: {options.output} exists. Pass --force to replace it.")
    else:
        options.output.write_text(script, encoding="utf-8")
        notes.append(f"Wrote {options.output}. Try: scaldbook run {options.output} --plan")
    for note in notes:
        print(note, file=sys.stderr)
