"""An agent's thread takes steps: it calls its model, runs tools and keeps its context."""
