"""Shell text to the commands that it would run, with their positions in the text."""
