"""The one grader of answers, and the one reader of gold answers."""
