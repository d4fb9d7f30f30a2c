"""Loop summaries, and what can be proved of them."""
