from tests.notebook.conftest import cell, folder, shell

__all__ = ["cell", "folder", "shell"]
