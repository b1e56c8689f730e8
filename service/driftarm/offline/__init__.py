"""Work on files. It has heavy imports, so the serving process never loads it."""
