"""The `%%scald` cell.

magic     the options, and the order in which a cell does things
body      runs the Python, statement by statement
pipes     previews what the statements built
job       what a full run of the cell does
panel     the button, and the progress of a run
"""
