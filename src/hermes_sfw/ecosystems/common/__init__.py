"""What the managers share: the interface, option reading, and the Node and Python formats."""
