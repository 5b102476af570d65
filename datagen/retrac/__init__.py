"""The Re-TRAC half: a corpus, questions about it, and an agent whose research becomes training samples."""
