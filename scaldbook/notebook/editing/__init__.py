"""Tab and `?`, for code that is still being typed. None of that code is run.

hooks        puts the rest into a shell
unfinished   closes what is open at the cursor, and parses it
scope        follows names and chains of verbs to their shapes
shapes       a pipe's type and fields
completion   what Tab offers
inspection   what `?` and Shift-Tab find
"""
