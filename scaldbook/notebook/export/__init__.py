"""A notebook's `%%scald` cells as a job's script.

statements   reads the cells, and the names that each statement binds, reads or may change
queries      passes a query the variables that it names
selection    picks the statements that the job depends on
script       writes them as a `Job`
"""

from pathlib import Path

from scaldbook.notebook.export.script import is_write, script
from scaldbook.notebook.export.selection import select
from scaldbook.notebook.export.statements import read


def export(notebook: Path) -> tuple[str, list[str]]:
    """The script, and notes on what it leaves out."""
    cells = read(notebook)
    kept = select(notebook, cells)
    used = {statement.cell.number for statement in kept}
    unused = [str(cell.number) for cell in cells if cell.number not in used]
    notes = [f"Cells left out: {', '.join(unused)}."] if unused else []
    if not any(is_write(node) for statement in kept for node in statement.walk()):
        notes.append("No cell has a sink, so the job has nothing to run. Add write(...).")
    return script(notebook, kept), notes
