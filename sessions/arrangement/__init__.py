"""A song as a list of sections: what its author typed, and what has been made of it."""
