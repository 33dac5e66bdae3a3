"""Tables, plans and reports, each as HTML and as plain text. None of them needs a kernel."""
