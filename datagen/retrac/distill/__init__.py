"""The Re-TRAC loop: teachers, rounds, the journal, and the samples made from it."""
