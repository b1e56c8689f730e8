"""Everything that touches Redis: each atomic step is one Lua script behind a typed function."""
