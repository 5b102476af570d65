"""Entity-tree questions: trees, clues, the proof that an answer is unique, and the writers."""
