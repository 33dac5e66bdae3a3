"""The `%%scald` cell.

magic      the magics, and what loading the extension does to a shell
cell       the order in which a cell does things
body       runs the Python, statement by statement
pipes      previews what the statements built
job        what a full run of the cell does
launch     starts a run and follows it
standing   where a run stands, as an ordinary output
front      shows a launch in a terminal, a headless notebook or a live one
panel      the widget of a live notebook
editing    Tab and `?`
"""
