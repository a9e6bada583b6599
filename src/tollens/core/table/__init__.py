"""Reading and writing tables, and what their cells mean."""
