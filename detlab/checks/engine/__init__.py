"""Running and judging answers. Nothing here knows a right answer, so the marking sandbox may see all of it."""
