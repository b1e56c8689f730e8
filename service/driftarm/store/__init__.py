"""Everything that touches Redis: each atomic step is a Lua script, called through a typed function."""
