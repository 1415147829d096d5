"""Reading the files that people save: text, tables and graphs."""
