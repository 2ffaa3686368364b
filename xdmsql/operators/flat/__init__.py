"""What the learners over typed parameters share: the census of classes, bins, conditions, and flat models."""
