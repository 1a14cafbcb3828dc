"""How the user's code travels to workers, and how a resumed run knows it again."""
