"""Rule learners over relations: one covering loop, and the strategies that find a clause for it."""
