"""A report of many tables: its file, its one charge, and the files that it is published as."""
