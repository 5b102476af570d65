"""Any STRIPS planning problem as a puzzle: its prompt, its grounding, its compiled rules and its heuristics."""
