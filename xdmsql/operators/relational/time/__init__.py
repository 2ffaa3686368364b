"""Time in the relational setting: the times of rows, the moments of examples, and what --predict means."""
