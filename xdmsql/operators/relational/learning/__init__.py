"""What TILDE and the rule learners share: the task, its classes and its modes."""
