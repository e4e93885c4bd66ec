"""From a tool call to a decision. Nothing here starts a process."""
