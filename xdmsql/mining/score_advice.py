"""What a learner says that holds out no units. Learners without numpy say it too, so this file imports nothing."""

SCORE_ADVICE = "For its score on held-out units, run evaluate with --folds 5."
